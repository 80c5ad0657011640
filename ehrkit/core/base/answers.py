"""The ways in which people write yes and no."""

ANSWERS = dict.fromkeys(("yes", "y", "true", "t", "1", "1.0"), 1) | dict.fromkeys(
    ("no", "n", "false", "f", "0", "0.0"), 0
)
"""In lower case. One alone is no proof of a yes-or-no variable, since F may also be a sex."""
