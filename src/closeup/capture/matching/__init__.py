"""Couples: which still shows the same side of the performer as a camera does."""
