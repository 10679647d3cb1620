"""Galileo's tools for data: its text format, its data sources and its command-line arguments."""
