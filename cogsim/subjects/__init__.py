"""Subject types: any learner with any generator, or one module that learns and generates."""
