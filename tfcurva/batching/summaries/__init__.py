"""Exact figures of each seed's edges, neighbours and their labels. See docs/guides/summaries.md. No TensorFlow."""
