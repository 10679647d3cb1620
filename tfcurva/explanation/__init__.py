"""Tells what a model goes by, by changing the inputs of its batches and watching its outputs."""
