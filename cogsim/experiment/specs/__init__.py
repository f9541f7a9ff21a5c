"""Expansion of a spec into a design in which every cell is validated."""
