"""The `tfcurva` command: absl flags, made from the options of the public functions."""
