"""A model's discourse card: the results of one fixed study, beside those of reference models."""
