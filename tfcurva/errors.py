"""The errors that a user can put right. The command line prints them without a traceback."""

import numbers
import re
from collections.abc import Sequence
from typing import Any

ALL_NEIGHBORS = -1  # As a fanout.


class InputError(ValueError):
    """An argument or an input file is wrong. The message names the cause and the way out."""

    ag_pass_through = True  # Or AutoGraph would turn one that is raised in a traced function into its StagingError.


class StoreError(InputError):
    """A directory is not a store, is damaged, or was written by a newer release."""


def without_password(text: str) -> str:
    """Hides the passwords of any addresses of databases in it."""
    text = re.sub(r"(password ?= ?)('[^']*'|[^&\s]*)", r"\1***", text)
    return re.sub(r"(://[^:/@\s]*:).*@", r"\1***@", text)


def check_integer(name: str, value: Any, least: int = 1) -> int:
    if not isinstance(value, numbers.Integral) or int(value) < least:
        wanted = "a positive integer" if least == 1 else f"an integer of at least {least}"
        raise InputError(f"`{name}` must be {wanted}, but is {value!r}.")
    return int(value)


def check_fanouts(fanouts: Sequence[Any]) -> None:
    are_integers = all(isinstance(fanout, numbers.Integral) for fanout in fanouts)
    if not are_integers or not all(fanout > 0 or fanout == ALL_NEIGHBORS for fanout in fanouts):
        raise InputError(f"`fanouts` must be positive integers, or -1 for all neighbours, but are {list(fanouts)}.")
