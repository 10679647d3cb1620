"""Which vertices a run's model has trained on, by the users' own keys, so that no later score counts them unawares."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from absl import logging

from tfcurva.errors import InputError
from tfcurva.prepare.spool import row_chunks
from tfcurva.store.directory import atomic_file
from tfcurva.store.graph import Graph
from tfcurva.store.keys import ABSENT
from tfcurva.store.views import with_splits

TRAINED_FILE = "trained_keys.parquet"
_COLUMNS = pa.schema({"type": pa.string(), "number": pa.int64(), "text": pa.string()})


def write_trained(folder: Path, graph: Graph, earlier_run: Path | None) -> None:
    """Records the vertices of the `train` split, and those that an earlier run has passed on."""
    if graph.manifest.seeds:
        return
    ids = graph.split("train")
    if earlier_run:
        ids = np.union1d(ids, _trained_ids(earlier_run, graph))
    with (
        atomic_file(folder / TRAINED_FILE) as partial,
        partial.open("wb") as stream,
        pyarrow.parquet.ParquetWriter(stream, _COLUMNS) as writer,
    ):
        for chunk in row_chunks(ids):
            for name, key_map in zip(graph.vertex_types, graph.key_maps, strict=True):
                rows = key_map.ids.find(chunk)
                keys = key_map.keys.at(rows[rows != ABSENT])
                columns = {
                    "type": pa.repeat(name, len(keys)),
                    "number": pa.nulls(len(keys)),
                    "text": pa.nulls(len(keys)),
                }
                writer.write_table(
                    pa.table(columns | {"text" if keys.dtype == object else "number": keys}).cast(_COLUMNS)
                )


def without_trained(folder: Path, view: Graph, split: str) -> Graph:
    """The view with one split, which lacks the vertices that the run in `folder` trained on."""
    if view.manifest.seeds:
        return view
    members = view.split(split)
    kept = members[~np.isin(members, _trained_ids(folder, view))]
    if len(kept) == len(members):
        return view
    counts = f"{len(members) - len(kept):,} of the {len(members):,} vertices in `{split}` of {view.path}"
    way_out = "Keep the splits from store to store, with `update` or `import --split_by_key`."
    if not len(kept):
        raise InputError(f"The model trained on {counts}, so none is left to score. {way_out}")
    logging.warning(f"The model trained on {counts}, so the scores leave those out. {way_out}")
    types = view.types_of(kept)
    return with_splits(
        view, [{split: kept[types == one]} if one in types else {} for one in range(len(view.vertex_types))]
    )


def _trained_ids(folder: Path, graph: Graph) -> np.ndarray:
    """The ids of those that this graph has. Not every run has a record of them."""
    found = [np.empty(0, np.int64)]
    if not (folder / TRAINED_FILE).is_file():
        return found[0]
    with (folder / TRAINED_FILE).open("rb") as stream:
        file = pyarrow.parquet.ParquetFile(stream)
        for group in filter(len, map(file.read_row_group, range(file.num_row_groups))):
            name = group["type"][0].as_py() if len(graph.vertex_types) > 1 else graph.vertex_types[0]
            if name in graph.vertex_types:
                key_map = graph.key_maps[graph.vertex_types.index(name)]
                rows = key_map.keys.find(group["text" if group["number"].null_count else "number"].to_numpy())
                found.append(key_map.ids.at(rows[rows != ABSENT]))
    return np.concatenate(found)
