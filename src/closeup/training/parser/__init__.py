"""The parser: the regions of a face, and the person in a still."""
