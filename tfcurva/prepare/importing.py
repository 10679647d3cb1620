"""`import_graph`: from any one source to a store."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tfcurva.errors import InputError
from tfcurva.prepare import ogb, planetoid
from tfcurva.prepare.arrays import read_arrays
from tfcurva.prepare.database import open_database
from tfcurva.prepare.edge_order import Direction
from tfcurva.prepare.table_fields import TableOptions
from tfcurva.prepare.tables import write_tables
from tfcurva.store.inspection import info
from tfcurva.store.memory import memory_bytes
from tfcurva.store.writer import write_store

Files = str | os.PathLike | Sequence[str | os.PathLike]
_DEFAULT_ROOT = ".data"


def import_graph(
    out: str | os.PathLike,
    *,
    edges: Files = (),
    nodes: Files = (),
    arrays: str | os.PathLike | Mapping[str, Any] | None = None,
    dataset: str | None = None,
    root: str | os.PathLike | None = None,
    undirected: bool = False,
    reverse: bool = False,
    dtype: str = "float32",
    memory: str | int | None = None,
    overwrite: bool = False,
    **table_options: Any,
) -> dict[str, Any]:
    """Writes a store at `out` from exactly one source, and returns its `info`. docs/import.md has the details.

    Args:
        edges, nodes: CSV or Parquet tables. For a typed graph, several: `"paper=papers.csv"` for vertices, and
            `"author:writes:paper=writes.csv"` for edges.
        arrays: A directory of `.npy` files, or a mapping with the same names.
        dataset: `cora`, `citeseer`, `pubmed` or `ogbn-NAME`, read from `root` and downloaded there only if absent.
        undirected: Adds the reverse of each edge that lacks one.
        reverse: Flips every edge. A vertex draws from the far ends of the edges that leave it.
        dtype: How float features are stored: `float32`, `float16` or `bfloat16`.
        memory: The most to use for joining and sorting. The rest goes to disk, beside `out`.
        overwrite: Whether to replace a store at `out`.
        **table_options: `header`, `src_column`, `dst_column`, `weight_column`, `id_column`, `label_column`,
            `vertex_type_column`, `vertex_weight_column`, `features` (name to columns) and `category_columns`.
    """
    edge_files, node_files, options = _as_list(edges), _as_list(nodes), TableOptions(**table_options)
    if [bool(edge_files), arrays is not None, dataset is not None].count(True) != 1:
        raise InputError("Give exactly one source: --edges (with --nodes if you have them), --arrays or --dataset.")
    if not edge_files and (node_files or options != TableOptions()):
        raise InputError("--nodes and the options for columns go with --edges only.")
    name = dataset.lower().replace("_", "-") if dataset else None
    if name is not None and name not in planetoid.NAMES and not name.startswith(ogb.PREFIX):
        raise InputError(f"Unknown data set {dataset!r}. There are: {', '.join([*planetoid.NAMES, *ogb.ARCHIVES])}.")
    direction = Direction(undirected or name in ogb.STORED_ONE_WAY, reverse)
    made_by = {"stage": "import", "source": name or ("tables" if edge_files else "arrays"), **vars(direction)}

    with (
        write_store(out, made_by=made_by, overwrite=overwrite, dtype=dtype) as writer,
        open_database(writer.scratch, memory_bytes(memory)) as database,
    ):
        folder = Path(root or _DEFAULT_ROOT)
        if arrays is not None:
            read_arrays(arrays, writer.scratch).write(writer, database, direction)
        elif name is None:
            write_tables(writer, database, edge_files, node_files, options, direction)
        elif name in planetoid.NAMES:
            read_arrays(planetoid.read_planetoid(name, folder), writer.scratch).write(writer, database, direction)
        else:
            ogb.read_ogb(name, folder, writer.scratch).write(writer, database, direction)
    return info(out)


def _as_list(files: Files | None) -> list[str | os.PathLike]:
    return [files] if isinstance(files, (str, os.PathLike)) else list(files or ())
