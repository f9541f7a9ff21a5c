"""Model selection by cross-validation, for tables that may be noisy."""
