"""`Predictor`: answers for single vertices and pairs, from a run that is loaded once."""
