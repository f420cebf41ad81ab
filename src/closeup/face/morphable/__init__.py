"""The morphable head model, the encoder that reads it from a picture, and the fit."""
