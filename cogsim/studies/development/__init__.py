"""The development study."""
