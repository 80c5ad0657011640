"""The first record of a condition: the tasks `onset` and `depression`."""
