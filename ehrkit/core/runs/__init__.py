"""The run folder, and the identity of the patients that a model has seen."""
