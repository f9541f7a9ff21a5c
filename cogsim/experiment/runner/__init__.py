"""Simulation of a design's cases: in this process, in worker processes, or on a cluster."""
