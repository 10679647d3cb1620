"""The compiled core and its two bindings: `_engine` for NumPy and `_ops` for TensorFlow."""
