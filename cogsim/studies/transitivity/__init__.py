"""The transitivity study."""
