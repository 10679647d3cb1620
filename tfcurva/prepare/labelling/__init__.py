"""Makes the labels of a forecast from one aggregate over a table of events."""
