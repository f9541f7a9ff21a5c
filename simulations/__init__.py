"""The built-in specs. This file makes the directory installable as `cogsim.simulations`."""
