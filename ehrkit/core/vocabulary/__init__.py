"""What codes, drug names and measurements mean."""
