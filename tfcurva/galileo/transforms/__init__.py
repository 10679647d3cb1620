"""From seed ids to batches of tensors, and rearrangements of those."""
