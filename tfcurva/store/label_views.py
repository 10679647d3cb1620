"""Views of a store whose seeds are rows of a vertex and a time, so that one vertex can be a seed many times."""

import dataclasses
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tfcurva.store.graph import Graph
from tfcurva.store.manifest import LABEL, Label
from tfcurva.store.seed_writer import SeedWriter
from tfcurva.store.splits import Split
from tfcurva.store.views import NEARLY_ALL_MEMORY, ScratchFiles, view_of


class SeedRows(NamedTuple):
    split: str
    positions: np.ndarray
    times: np.ndarray | None  # None on a store without times.
    labels: np.ndarray | None = None  # As they are stored.


def with_seed_rows(
    graph: Graph,
    chunks: Iterable[SeedRows],
    *,
    origin: str = "",
    vertex_types: Iterable[int] = (),
    label: Label | None = None,
    until: int | None = None,
    split: Split | None = None,
    is_forecast: bool = True,
    horizon: int | None = None,
) -> Graph:
    """These rows take the place of the graph's labels and splits. Rows of the same `origin` count as the same."""
    files = ScratchFiles(origin)
    writer = SeedWriter(graph, files)
    for chunk in chunks:
        writer.add(chunk.split, [chunk.positions], chunk.times, {} if chunk.labels is None else {LABEL: chunk.labels})
    seeds = dataclasses.replace(
        writer.finish(), vertex_types=list(vertex_types), until=until, is_forecast=is_forecast, horizon=horizon
    )
    manifest = dataclasses.replace(graph.manifest.without_labels(), label=label, seeds=seeds, split=split)
    manifest.files |= files.described
    return view_of(graph, manifest, files.columns, NEARLY_ALL_MEMORY)
