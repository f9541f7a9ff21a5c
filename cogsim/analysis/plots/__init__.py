"""Plots in one style. Each public function takes an Axes and returns it."""
