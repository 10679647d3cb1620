"""The store format: its manifest, reading, atomic writing and verification. Needs no TensorFlow."""
