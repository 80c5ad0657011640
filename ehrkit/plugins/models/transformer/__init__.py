"""A causal transformer over the whole timeline, and its self-supervised pre-training."""
