"""The splits that `train` draws for a store that has none."""

from collections.abc import Iterator

import numpy as np

from tfcurva.jobs.targets import label_of
from tfcurva.prepare.spool import chunk_rows
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import LABEL, SPLIT_NAMES
from tfcurva.store.splits import BY_KEY, BY_TIME, Split
from tfcurva.store.statistics import is_labelled
from tfcurva.store.timelines import times_of_vertices
from tfcurva.store.views import with_splits

SHARES = (0.8, 0.1, 0.1)
# Not the run's seed, so that runs can be compared. `import --split_by_key` draws the same by default.
_SEED = 0
_BYTES_PER_KEY = 128


def has_timed_labels(graph: Graph) -> bool:
    schema = graph.schema
    return all(schema.vertex_types[number].has_times for number in schema.labelled_types())


def with_drawn_split(graph: Graph, by_time: bool) -> Graph:
    """Each labelled vertex's split depends on its own key alone or, if all types have them, on its time."""
    splits, cuts = [], None

    def times_of(number: int, rows: np.ndarray) -> np.ndarray:
        return times_of_vertices(graph.path, graph.manifest, graph.schema.vertex_types[number].first + rows)

    if by_time and has_timed_labels(graph):
        times = [
            times_of(number, rows) for number in graph.schema.labelled_types() for rows in _labelled(graph, number)
        ]
        cuts = Split(BY_TIME).fit(np.concatenate(times)) if sum(map(len, times)) else None
    for number, key_map in enumerate(graph.key_maps):
        chunks: dict[str, list[np.ndarray]] = {name: [] for name in SPLIT_NAMES}
        for rows in _labelled(graph, number):
            if cuts:
                shares = cuts.assign(times_of(number, rows))
            else:
                shares = Split(BY_KEY).assign(key_map.keys.at(rows))
            for share, name in enumerate(SPLIT_NAMES):
                chunks[name].append(key_map.ids.at(rows[shares == share]))
        splits.append({name: np.concatenate(parts) for name, parts in chunks.items() if sum(map(len, parts))})
    return with_splits(graph, splits)


def _labelled(graph: Graph, type_number: int) -> Iterator[np.ndarray]:
    """Chunks of rows of that type."""
    owner, ids = graph.schema.vertex_types[type_number], graph.key_maps[type_number].ids
    step = chunk_rows(_BYTES_PER_KEY + 8 * owner.fields[LABEL].width) if LABEL in owner.fields else 0
    for start in range(0, owner.count, step) if step else ():
        rows = np.arange(start, min(start + step, owner.count))
        yield rows[is_labelled(label_of(graph), graph.read_field(ids.at(rows), LABEL))]
