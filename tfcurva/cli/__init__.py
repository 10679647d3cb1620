"""The `tfcurva` command: absl flags in, one library call each."""
