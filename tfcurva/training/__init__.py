"""Trainers, their inputs, and what they write."""
