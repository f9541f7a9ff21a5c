"""Statistics with the subject as the unit. Nothing here imports matplotlib."""
