"""Training for the sincerity model."""
