"""Learners on a matrix, their cross-validation, and the models that are made of them."""
