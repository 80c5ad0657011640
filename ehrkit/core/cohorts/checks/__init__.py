"""Whether a negative is earned: the source would have shown the outcome, had it happened."""
