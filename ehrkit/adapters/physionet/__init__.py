"""The PhysioNet/Computing in Cardiology challenges of 2012 and 2019."""
