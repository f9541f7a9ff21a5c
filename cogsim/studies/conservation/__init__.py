"""The conservation study."""
