"""The opening that any results get: what can be read, what the model prefers, and what it uses."""
