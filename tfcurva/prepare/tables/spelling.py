"""Warns of names that are kept apart although they look alike."""

import unicodedata
from collections.abc import Iterable

from absl import logging


def warn_of_twins(names: Iterable[str], kind: str) -> None:
    """`kind` is a plural, such as `labels`."""
    first_spelling: dict[str, str] = {}
    for name in names:
        twin = first_spelling.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)
        if twin != name:
            logging.warning("The %s %a and %a differ only in spelling, but are kept apart.", kind, twin, name)
