"""Cascade-correlation, after Fahlman & Lebiere (1989)."""
