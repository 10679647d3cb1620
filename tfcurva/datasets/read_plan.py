"""How a transform tells the pipeline what it reads, so that the engine can read ahead of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from tfcurva.batching.spec import BoundSpec

_Method = TypeVar("_Method", bound=Callable)


@dataclass(frozen=True)
class ReadPlan:
    spec: BoundSpec
    arrange: Callable[[dict], Any]  # Puts the spec's outputs into the structure of a batch, unchanged.
    finish: Callable[[Any], Any] | None = None  # TensorFlow's own ops on that, if it is not yet the batch.


def follows_read_plan(method: _Method) -> _Method:
    """Marks a method that does exactly what its object's `_read_plan()` says. An override loses the mark."""
    method._follows_read_plan = method  # type: ignore[attr-defined]
    return method


def read_plan_of(transform: Callable) -> ReadPlan | None:
    function = getattr(transform, "__func__", None)
    # The mark is the function itself, because functools.wraps copies attributes to a user's wrapper.
    if function is None or getattr(function, "_follows_read_plan", None) is not function:
        return None
    return transform.__self__._read_plan()  # type: ignore[attr-defined]
