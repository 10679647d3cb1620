"""The scatter family. docs/scatter.md is its contract."""
