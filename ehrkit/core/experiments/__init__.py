"""Fitting models on a cohort, and taking a finished run to other patients."""
