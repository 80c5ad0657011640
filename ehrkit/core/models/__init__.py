"""The model contract."""
