"""The PhysioNet challenges of 2012 and 2019, beside their published scores."""
