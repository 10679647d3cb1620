"""How a transform tells the pipeline what it reads, so that the engine can read ahead of it."""

import abc
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from tfcurva.batching.spec import BoundSpec
from tfcurva.ops.sampling import sample_batch


@dataclass(frozen=True)
class ReadPlan:
    """A transform that the engine can run by itself. Calling it makes one batch at once."""

    spec: BoundSpec
    arrange: Callable[[dict], Any]  # Puts the spec's outputs into the structure of a batch, unchanged.
    finish: Callable[[Any], Any] | None = None  # Makes the batch from that structure, with TensorFlow's own ops.

    def __call__(self, seeds: Any, key: Any = None) -> Any:
        batch = self.arrange(sample_batch(self.spec, seeds, key))
        return self.finish(batch) if self.finish else batch


class PlannedTransform(abc.ABC):
    """The base of the transforms that only follow a `ReadPlan`."""

    def transform(self, inputs: Any, *, seed: Any = None) -> Any:
        """Makes the batch of these seeds, of any shape. `seed` is an int64[2] key; with none, draws are fresh."""
        return self._read_plan()(inputs, seed)

    @abc.abstractmethod
    def _read_plan(self) -> ReadPlan: ...


def read_plan_of(transform: Any) -> ReadPlan | None:
    """Returns None for any other function, and for a `transform` method that a user has overridden or wrapped."""
    if getattr(transform, "__func__", None) is PlannedTransform.transform:
        return transform.__self__._read_plan()
    return transform if isinstance(transform, ReadPlan) else None
