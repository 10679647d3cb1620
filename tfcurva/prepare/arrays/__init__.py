"""Import from arrays, whose vertices count from 0."""
