"""GRU-D (Che et al. 2018): a recurrent network for time series with missing values."""
