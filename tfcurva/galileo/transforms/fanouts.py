"""The geometry of a multi-hop row: a tree in breadth-first order. Needs no TensorFlow."""

import itertools
import operator
from collections.abc import Sequence

from tfcurva.errors import InputError


def get_fanouts_list(fanouts: Sequence[int]) -> list[int]:
    """The size of each level: `[1, 2, 4]` for `[2, 2]`."""
    return list(itertools.accumulate(map(int, fanouts), operator.mul, initial=1))


def get_fanouts_dim(fanouts: Sequence[int]) -> int:
    """The vertices in a tree: 7 for `[2, 2]`."""
    return sum(get_fanouts_list(fanouts))


def get_fanouts_indices(fanouts: Sequence[int]) -> list[int]:
    """Flat (parent column, child column) pairs, children ascending: `[0, 1, 0, 2]` for `[2]`."""
    fanout_of_column = [
        int(f) for f, size in zip(fanouts, get_fanouts_list(fanouts), strict=False) for _ in range(size)
    ]
    parents = [column for column, fanout in enumerate(fanout_of_column) for _ in range(fanout)]
    return [column for child, parent in enumerate(parents, 1) for column in (parent, child)]


def check_tree_size(fanouts: Sequence[int], key: str, length: int | None) -> None:
    if length not in (None, size := get_fanouts_dim(fanouts)):
        raise InputError(f"Fanouts {fanouts} make trees of {size} vertices, but `{key}` has {length}.")
