"""The adapter contract, and writing data out through it."""
