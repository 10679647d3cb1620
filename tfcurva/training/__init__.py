"""The training loop, its steps on a cluster, checkpoints and export."""
