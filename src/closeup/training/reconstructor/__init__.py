"""Training the encoder that reads a head from a portrait."""
