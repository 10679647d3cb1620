"""How the raw values of a column are read. `import`, `update`, training and serving all read them here."""
