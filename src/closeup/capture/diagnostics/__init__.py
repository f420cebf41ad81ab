"""Whether a take's calibration is right, and if not, how."""
