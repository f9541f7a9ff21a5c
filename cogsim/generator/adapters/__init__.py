"""Adapters that let generators sample third-party classifiers (the paper's section 6)."""
