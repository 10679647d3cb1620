"""How much `memory` a spec's batches need, and a refusal that names it in the user's terms."""

import re
from collections.abc import Sequence

from tfcurva.batching.seeds import PairNumbers, PipelineOptions, VertexSeeds
from tfcurva.batching.spec import BoundSpec
from tfcurva.errors import InputError
from tfcurva.kernels import _engine
from tfcurva.store.graph import Graph
from tfcurva.store.memory import format_bytes, memory_bytes

_MARGIN = 1.1  # The batches that are measured here are not the very ones that the pipelines will start with.
_NEEDED = re.compile(r"batches and the read buffers need (.+?)\. Raise")  # In the core's refusal.


def memory_for_batches(spec: BoundSpec, batch_size: int, splits: Sequence[str | None]) -> int:
    """Measures a batch of each split, however much memory the graph has."""
    return _needed_if_short(spec.graph.opened_with(spec.graph.manifest, 1), spec, batch_size, splits)


def check_room(spec: BoundSpec, batch_size: int, splits: Sequence[str | None]) -> None:
    """The core would name the need of one split alone, and of the share of `memory` that a view has."""
    if _needed_if_short(spec.graph, spec, batch_size, splits):
        needed = memory_for_batches(spec, batch_size, splits)
        raise too_little_memory(
            spec.graph, needed, "3 batches and the read buffers", ", or lower the batch size or the fanouts"
        )


def too_little_memory(graph: Graph, needed: float, needers: str, or_else: str = "") -> InputError:
    """`needed` is what this graph must have. A view has only a share of the `memory` that the user gave."""
    whole = graph
    while whole.base is not None:
        whole = whole.base
    return InputError(
        f"`memory` is {format_bytes(whole.memory)}, but {needers} need "
        f"{format_bytes(needed * whole.memory / graph.memory)}. Raise `memory`{or_else}."
    )


def _needed_if_short(graph: Graph, spec: BoundSpec, batch_size: int, splits: Sequence[str | None]) -> int:
    needed = 0
    for split in splits:
        epoch = (split, batch_size, False, True)
        seeds = PairNumbers(graph, *epoch) if spec.spec.pairs else VertexSeeds(graph, None, *epoch)
        try:
            if seeds.count:
                planner = _engine.Planner(graph.description, spec.text, PipelineOptions(1).text(graph))
                planner.expect(seeds.native.ids(0, 0))
        except InputError as refusal:
            if not (found := _NEEDED.search(str(refusal))):
                raise
            needed = max(needed, int(_MARGIN * memory_bytes(found[1])))
    return needed
