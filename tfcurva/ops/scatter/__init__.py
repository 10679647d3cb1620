"""The scatter family. docs/reference/scatter.md is its contract."""
