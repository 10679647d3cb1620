"""Which vertices a run's model has trained on, by the users' own keys, so that no later score counts them unawares."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
from absl import logging

from tfcurva.prepare.spool import row_chunks
from tfcurva.store.directory import atomic_file
from tfcurva.store.graph import Graph
from tfcurva.store.keys import ABSENT

TRAINED_FILE = "trained_keys.parquet"
_COLUMNS = pa.schema({"type": pa.string(), "number": pa.int64(), "text": pa.string()})


def write_trained(folder: Path, graph: Graph, earlier_run: Path | None) -> None:
    """Those of the `train` split, and those that an earlier run has passed on."""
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


def warn_if_trained_on(folder: Path, graph: Graph, split: str) -> None:
    scored = graph.split(split)
    if count := np.count_nonzero(np.isin(scored, _trained_ids(folder, graph))):
        logging.warning(
            f"The model trained on {count:,} of the {len(scored):,} vertices in `{split}` of {graph.path}, so these "
            "scores are too good. Keep the splits from store to store, with `update` or `import --split_by_key`."
        )


def _trained_ids(folder: Path, graph: Graph) -> np.ndarray:
    """Those that this graph has. A run of the first release has no record of them."""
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
