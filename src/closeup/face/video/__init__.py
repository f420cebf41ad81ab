"""Faces over time: tracks, steady motion and steady portraits."""
