"""The upscaler that `restore` uses for whole photos and frames."""
