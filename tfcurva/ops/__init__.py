"""Typed Python faces of the custom ops."""
