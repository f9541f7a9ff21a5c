"""Components of the models in `cogsim.fitting.example_models`."""
