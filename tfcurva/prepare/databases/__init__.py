"""Copies the tables of a SQLite, DuckDB or PostgreSQL database to Parquet, as of one moment."""
