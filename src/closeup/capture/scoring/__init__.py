"""A take that scores itself, by predicting cameras that were left out."""
