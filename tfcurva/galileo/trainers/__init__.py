"""Galileo's trainers, on the one training loop."""
