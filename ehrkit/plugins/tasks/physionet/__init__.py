"""The questions of the PhysioNet challenges of 2012 and 2019."""
