"""From a small crop to portraits: our restorer, outside ones, and pasting them back."""
