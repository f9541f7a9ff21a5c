"""The probability-learning study."""
