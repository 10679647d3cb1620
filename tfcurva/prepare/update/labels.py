"""Reads the labels of changed rows as a store has its own. A new class comes after the old ones."""

import math
from collections.abc import Callable
from typing import NoReturn

import numpy as np
from absl import logging

from tfcurva.prepare.labels import MAX_CLASSES, UNLABELLED
from tfcurva.prepare.tables.missing import is_missing_word
from tfcurva.store.manifest import Label

Refusal = Callable[[str, str], NoReturn]  # Takes a label and a complaint about it.
_TRUTHS = {"true": 1.0, "false": 0.0}


def encode_labels(texts: list[list[str | None] | None], label: Label, are_indices: bool, refuse: Refusal) -> np.ndarray:
    """Rows as they are stored. It adds any new class to `label`."""
    if label.task == "multiclass":
        firsts = [row[0] if row else None for row in texts]
        codes = {text: _class_of(text, label, refuse) for text in sorted(set(filter(None, firsts)))}
        return np.array([codes[text] if text else UNLABELLED for text in firsts], np.int32).reshape(-1, 1)
    rows = np.full((len(texts), label.width), np.nan, np.float32)
    for row, given in zip(rows, texts, strict=True):
        if given is not None and (label.classes or are_indices):
            row[:] = 0
            names = label.classes or list(map(str, range(label.width)))
            for text in filter(None, given):
                if text not in names:
                    refuse(text, "the store has no label {}. Import everything again to add one.")
                row[names.index(text)] = 1
        elif given and any(given):
            if len(given) != label.width:
                refuse(
                    str(next(filter(None, given))), f"the store has {label.width} labels a row, unlike the row of {{}}."
                )
            row[:] = [_number(text, refuse) for text in given]
    return rows


def _class_of(text: str, label: Label, refuse: Refusal) -> int:
    if label.classes is not None:
        name = text if text in label.classes else text.removesuffix(".0")
        if name not in label.classes:
            logging.warning(f"{name!r} is a new class, which no model of the old store can predict.")
            label.classes.append(name)
        code = label.classes.index(name)
    else:
        number = _number(text, refuse)
        if math.isnan(number):
            return UNLABELLED
        if number % 1 or number < UNLABELLED:
            refuse(text, "the store's classes are whole numbers from 0 up, but this label is {}. Mend it.")
        code = int(number)
    if code >= MAX_CLASSES:
        refuse(text, f"with the label {{}}, there would be more than {MAX_CLASSES} classes. Mend it.")
    label.width = max(label.width, code + 1)
    return code


def _number(text: str | None, refuse: Refusal) -> float:
    if text is None or is_missing_word(text):
        return math.nan
    try:
        number = _TRUTHS[text.lower()] if text.lower() in _TRUTHS else float(text)
    except ValueError:
        number = math.inf
    if abs(number) > np.finfo(np.float32).max:
        refuse(text, "the store's labels are finite numbers, but this one is {}. Mend it, or name it in --missing.")
    return number
