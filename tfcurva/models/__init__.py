"""Whole models: an encoder of a store's columns, a stack of convolutions, and the names that they go by."""
