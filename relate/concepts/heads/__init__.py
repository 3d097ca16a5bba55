"""What predicts the target from the concepts."""
