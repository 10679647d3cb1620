"""The raw columns of tables: what each one is, and the rows that it becomes."""
