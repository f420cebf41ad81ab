"""Training the face restorer."""
