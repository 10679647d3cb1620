"""From rows to a graph: the roles of columns, the checks of their values, and the joins."""
