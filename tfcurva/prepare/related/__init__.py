"""`import --tables`: a folder of related tables, with keys and times, as a graph."""
