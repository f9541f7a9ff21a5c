"""The seriation study."""
