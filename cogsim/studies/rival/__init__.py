"""The rival study."""
