"""The replay study."""
