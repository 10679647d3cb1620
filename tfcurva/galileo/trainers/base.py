"""The abstract trainer and its inputs. Needs no TensorFlow."""

import abc
from typing import Any


class BaseInputs:
    """Makes a trainer's datasets from `self.config`.

    Just before it calls one of these methods, the trainer puts `batch_size`, `max_id`, `num_workers`, `task_id`,
    `distribution_strategy` and `start_epoch` into `config`, and its `seed` if it has one. `EstimatorTrainer` adds
    `input_context`.
    """

    def __init__(self, config: dict[str, Any] | None = None, name: str | None = None) -> None:
        self.config = {} if config is None else config
        self.name = name or type(self).__name__

    def train_data(self) -> Any:
        raise NotImplementedError(f"{self.name} must define `train_data()`.")

    def evaluate_data(self) -> Any:
        raise NotImplementedError(f"{self.name} must define `evaluate_data()`.")

    def predict_data(self) -> Any:
        raise NotImplementedError(f"{self.name} must define `predict_data()`.")


class BaseTrainer(abc.ABC):
    def __init__(
        self, model: Any, inputs: BaseInputs | None = None, module: Any = None, config: dict[str, Any] | None = None
    ) -> None:
        self.model, self.inputs, self.module = model, inputs, module
        self.config = {} if config is None else config

    @abc.abstractmethod
    def get_dataset(self, mode: str) -> Any:
        """The dataset for `train`, `evaluate` or `predict`."""

    @abc.abstractmethod
    def get_optimizer(self) -> Any: ...

    @abc.abstractmethod
    def train(self, **kwargs: Any) -> Any: ...

    @abc.abstractmethod
    def evaluate(self, **kwargs: Any) -> Any: ...

    @abc.abstractmethod
    def predict(self, **kwargs: Any) -> Any: ...
