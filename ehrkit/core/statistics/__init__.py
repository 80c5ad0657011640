"""Metrics, intervals and calibration curves, on plain arrays."""
