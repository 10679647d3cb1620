"""One file for each command that trains or uses a model. None asks which task a run has."""
