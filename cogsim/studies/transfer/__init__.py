"""The transfer study."""
