"""The dissociation study."""
