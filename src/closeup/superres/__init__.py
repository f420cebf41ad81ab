"""The upscaler and its tuning, for both jobs."""
