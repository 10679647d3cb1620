"""The splits that `train` draws for a store that has none."""

import numpy as np

from tfcurva.jobs.targets import label_of
from tfcurva.prepare.splits import split_of_keys
from tfcurva.prepare.spool import chunk_rows
from tfcurva.store.graph import Graph, store_of
from tfcurva.store.manifest import LABEL, SPLIT_NAMES
from tfcurva.store.statistics import is_labelled
from tfcurva.store.views import with_splits

SHARES = (0.8, 0.1, 0.1)
# Not the run's seed, so that runs can be compared. `import --split_by_key` draws the same by default.
_SEED = 0
_BYTES_PER_KEY = 128


def with_drawn_split(graph: Graph) -> Graph:
    """Each labelled vertex's split depends on its own key alone."""
    store, splits = store_of(graph), []
    for owner, key_map in zip(store.schema.vertex_types, store.key_maps, strict=True):
        chunks: dict[str, list[np.ndarray]] = {name: [] for name in SPLIT_NAMES}
        step = chunk_rows(_BYTES_PER_KEY + 8 * owner.fields[LABEL].width) if LABEL in owner.fields else 0
        for start in range(0, owner.count, step) if step else ():
            rows = np.arange(start, min(start + step, owner.count))
            rows = rows[is_labelled(label_of(graph), store.read_field(key_map.ids.at(rows), LABEL))]
            shares = split_of_keys(key_map.keys.at(rows), SHARES, _SEED)
            for share, name in enumerate(SPLIT_NAMES):
                chunks[name].append(key_map.ids.at(rows[shares == share]))
        splits.append({name: np.concatenate(parts) for name, parts in chunks.items() if sum(map(len, parts))})
    return with_splits(graph, splits)
