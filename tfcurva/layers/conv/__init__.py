"""Convolutions: from a block and its sources' rows to its targets' rows."""
