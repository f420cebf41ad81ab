"""Training the upscaler."""
