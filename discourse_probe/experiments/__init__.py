"""What an experiment is on: its examples, their folds and cached features, and the interface of a method."""
