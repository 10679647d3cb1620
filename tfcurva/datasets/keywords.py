"""Refuses a misspelt keyword where unknown ones must pass, since Galileo's programs give one config to everything."""

import difflib
import functools
import inspect
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar, cast

from tfcurva.errors import InputError

_Function = TypeVar("_Function", bound=Callable)
_LEAST_LIKENESS, _MOST_ODD_LETTERS = 0.8, 2  # A changed letter, or two that are swapped, leave one odd on each side.
_OTHER_NAMES = dict.fromkeys(("split_name", "data_split", "dataset_split", "subset"), "split")


def refuse_near_misses(given: Mapping[str, Any], known: Collection[str]) -> None:
    """A near miss beside the right keyword is taken to be meant for something else."""
    absent = [name for name in known if name not in given]
    for key in sorted(key for key, value in given.items() if value is not None and key not in known):
        for name in absent:
            if _is_near(_OTHER_NAMES.get(key, key.lower()), name):
                raise InputError(
                    f"The keyword {key!r} would be ignored. Did you mean {name!r}? If it is meant for something else, "
                    f"give {name!r} as well."
                )


def checks_spelling(*further: str) -> Callable[[_Function], _Function]:
    """Makes a function with `**config` refuse near misses of its parameters, and of the keys that it reads there."""

    def decorate(function: _Function) -> _Function:
        parameters = inspect.signature(function).parameters.values()
        positional = [one.name for one in parameters if one.kind is one.POSITIONAL_OR_KEYWORD]
        optional = [one.name for one in parameters if one.default is not one.empty]

        @functools.wraps(function)
        def checked(*args: Any, **kwargs: Any) -> Any:
            refuse_near_misses(dict(zip(positional, args, strict=False)) | kwargs, [*optional, *further])
            return function(*args, **kwargs)

        return cast(_Function, checked)

    return decorate


def refuse_split(source: str, config: Mapping[str, Any]) -> None:
    refuse_near_misses(config, ["split"])
    if (split := config.get("split")) is not None:
        raise InputError(
            f"{source} knows no splits, so it cannot keep to split={split!r}. Use `VertexDataset`, or leave `split` "
            f"out and give it the ids of `graph.split({split!r})`."
        )


def _is_near(typed: str, name: str) -> bool:
    likeness = difflib.SequenceMatcher(None, typed, name).ratio()
    return likeness >= _LEAST_LIKENESS and round((1 - likeness) * len(typed + name)) <= _MOST_ODD_LETTERS
