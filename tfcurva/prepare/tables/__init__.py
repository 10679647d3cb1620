"""Import from tables: CSV, JSON and Parquet, staged and joined in DuckDB."""
