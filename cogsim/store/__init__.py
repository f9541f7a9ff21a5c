"""Storage of runs, and of their models and tasks."""
