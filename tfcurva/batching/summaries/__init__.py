"""Exact figures of each seed's edges, neighbours and their labels. docs/guides/summaries.md lists them. No TensorFlow."""
