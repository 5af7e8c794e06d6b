"""What a report shows of training runs: each ability and each edit against the training step."""
