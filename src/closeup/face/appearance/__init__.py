"""What a head looks like: the prior over faces, light, texture, eyes, mouth and wrinkles."""
