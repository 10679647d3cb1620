"""The ready jobs on a store: train GraphSAGE, evaluate it, and predict with it."""
