"""MADE (Germain, Gregor, Murray & Larochelle, 2015), and the one-module subject built on it."""
