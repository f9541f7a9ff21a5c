"""The categorisation models that are compared with a cascade: exemplar, prototype and ALCOVE."""
