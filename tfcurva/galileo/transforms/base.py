"""The base of every transform."""

import abc
from typing import Any


class BaseTransform(abc.ABC):
    """Programs pass the bound method, `X(...).transform`, to `dataset_pipeline`."""

    def __init__(self, config: dict[str, Any] | None = None, name: str | None = None) -> None:
        self.config = {} if config is None else config
        self.name = name or type(self).__name__

    @abc.abstractmethod
    def transform(self, inputs: Any) -> Any: ...
