"""Galileo's layers, and the bases of its models."""
