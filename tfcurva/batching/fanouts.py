"""Fanouts, for all relations alike or for each by name, and the hops that they stand for."""

import math
import numbers
from collections.abc import Mapping, Sequence

from tfcurva.errors import ALL_NEIGHBORS, InputError, check_fanouts
from tfcurva.store.schema import Schema

HopFanout = int | dict[str, int]
Fanouts = Sequence[int | Mapping[str, int]]


def checked_fanouts(fanouts: Fanouts, schema: Schema | None = None) -> list[HopFanout]:
    """Returns the fanouts as plain ints and dicts. With a schema, relations get their full names."""
    if isinstance(fanouts, (str, Mapping, numbers.Number)):
        raise InputError(f"`fanouts` needs an entry for each hop, as in [10, {{'buys': 5}}], but is {fanouts!r}.")
    checked: list[HopFanout] = []
    for fanout in fanouts:
        if not isinstance(fanout, Mapping):
            check_fanouts([fanout])
            checked.append(int(fanout))
            continue
        names = list(fanout)
        if schema is not None:
            names = [schema.relations[number].name for number in schema.relation_numbers(names)]
        for name in names:
            if names.count(name) > 1:
                raise InputError(f"A hop of `fanouts` names the relation {name} twice: {dict(fanout)}.")
        drawn = {name: count for name, count in zip(names, fanout.values(), strict=True) if count != 0}
        if not drawn:
            raise InputError(f"A hop of `fanouts` must draw from some relation, but one is {dict(fanout)}.")
        check_fanouts(list(drawn.values()))
        checked.append({name: int(count) for name, count in drawn.items()})
    return checked


def scaled(fanout: HopFanout, factor: float) -> HopFanout:
    """So many times as many neighbours, from the same relations. An infinite factor takes all."""
    if isinstance(fanout, Mapping):
        return {name: _scaled(count, factor) for name, count in fanout.items()}
    return _scaled(fanout, factor)


def _scaled(count: int, factor: float) -> int:
    return ALL_NEIGHBORS if count == ALL_NEIGHBORS or factor == math.inf else math.ceil(count * factor)
