"""A run of `train`: how it is trained, its record, and its model opened on a graph."""
