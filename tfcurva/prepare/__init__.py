"""The stages that write a store. None of them needs TensorFlow."""
