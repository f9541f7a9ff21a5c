"""Study protocols, spec expansion, and the batch runner that simulates a design's cases."""
