"""Finding faces, and choosing which to work on."""
