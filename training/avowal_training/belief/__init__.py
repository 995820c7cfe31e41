"""Training for the belief model."""
