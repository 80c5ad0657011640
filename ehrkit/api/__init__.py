"""The Python API, above the core."""
