"""What a batch holds, under which keys, and how it is asked of the core. Needs no TensorFlow."""
