"""Whole jobs on the host: fit, sweep, simulate, calibrate and inspect."""
