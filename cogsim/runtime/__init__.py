"""Operating-system resources: worker processes, caches, atomic files and archives."""
