"""Framing, recolouring, occluding and degrading whole batches, on the device."""
