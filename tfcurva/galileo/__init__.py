"""Galileo's interface, under the same public names. Nothing else in the package imports from it."""
