"""`update`: from a store and tables of changes to the next store."""
