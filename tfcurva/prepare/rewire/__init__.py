"""Curvature, and the stage that rewires a store by it."""
