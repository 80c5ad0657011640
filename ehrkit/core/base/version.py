"""The version of ehrkit."""

__version__ = "0.2.0"
