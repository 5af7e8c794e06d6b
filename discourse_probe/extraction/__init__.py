"""Stage one: from examples to token sequences, and through a model to features."""
