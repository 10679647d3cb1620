"""Runs a trained model: the forward loop, passes layer by layer, the search for targets, and files of answers."""
