"""What tfcurva's model classes share."""

from typing import Any

import keras


class GraphModel(keras.Model):
    """Compiles without XLA unless asked, because XLA compiles again for each new number of rows."""

    def __new__(cls, *args: Any, **kwargs: Any) -> "GraphModel":
        # keras.Model drops the arguments here, and a subclass would then need its own `get_config` to be saved.
        return keras.layers.Layer.__new__(cls, *args, **kwargs)

    def compile(self, *args: Any, jit_compile: Any = False, **kwargs: Any) -> None:
        super().compile(*args, jit_compile=jit_compile, **kwargs)

    def compile_from_config(self, config: dict[str, Any]) -> None:
        # Keras's own declines as soon as `compile` is overridden.
        self.compile(**keras.saving.deserialize_keras_object(config))
        if self.built and self.optimizer is not None:
            self.optimizer.build(self.trainable_variables)
