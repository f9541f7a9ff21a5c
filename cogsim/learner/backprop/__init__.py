"""Backpropagation in a network of fixed size."""
