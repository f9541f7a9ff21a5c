"""The habituation study."""
