"""Keras layers and models. They take tensors, and never touch a store."""
