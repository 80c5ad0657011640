"""Invented patients with known risks, in no particular file format."""
