"""Training photos: their labels, their packs, and their pixels on the device."""
