"""How well a model does: tallies, ranking, baselines, the verdict and the report."""
