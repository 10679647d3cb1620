"""Finds the few of many inputs that matter, with a bounded number of trials."""

from collections.abc import Callable, Sequence
from typing import TypeVar

_Input = TypeVar("_Input")


def effects_of(
    inputs: Sequence[_Input], effect: Callable[[Sequence[_Input]], float], trials: int
) -> dict[_Input, float]:
    """That of each input by itself, where they are at most `trials`.

    More are tried in groups, and the group with the greatest effect is halved again and again. Those that never come
    to be tried alone are left out.
    """
    count = len(inputs) if len(inputs) <= trials else trials // 3
    groups = [inputs[place * len(inputs) // count : (place + 1) * len(inputs) // count] for place in range(count)]
    tried = [(group, effect(group)) for group in groups]
    for _ in range((trials - count) // 2):
        if not (several := [place for place, (group, _) in enumerate(tried) if len(group) > 1]):
            break
        group, _ = tried.pop(max(several, key=lambda place: abs(tried[place][1])))
        tried += [(half, effect(half)) for half in (group[: len(group) // 2], group[len(group) // 2 :])]
    return {group[0]: value for group, value in tried if len(group) == 1}
