"""What a model itself predicts: the log-probabilities of tokens, and the surprisal of words."""
