"""The cache: features, and what is needed to probe them without the model or the data."""
