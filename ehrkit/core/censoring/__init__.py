"""Weights by which the examples that were followed stand in for those that were lost."""
