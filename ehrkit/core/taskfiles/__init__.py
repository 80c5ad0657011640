"""Tasks that are written as YAML files."""
