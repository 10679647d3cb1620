"""`import_graph`: from any one source to a store."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tfcurva.errors import InputError, check_fanouts
from tfcurva.options import refuse_unknown, takes
from tfcurva.prepare.arrays.graph import ArrayGraph
from tfcurva.prepare.arrays.source import read_arrays
from tfcurva.prepare.database import open_database
from tfcurva.prepare.edge_order import Direction
from tfcurva.prepare.formats.file_arguments import Files, as_list
from tfcurva.prepare.options import ImportOptions
from tfcurva.prepare.pack.on_import import HotFirst
from tfcurva.prepare.public import hgb, ogb, planetoid
from tfcurva.prepare.related.stage import draft_schema, write_related
from tfcurva.prepare.reverse import add_reverses
from tfcurva.prepare.side_files import add_feature_file
from tfcurva.prepare.splits import add_split_file, draw_splits
from tfcurva.prepare.tables.stage import write_tables
from tfcurva.store.inspection import info
from tfcurva.store.manifest import LABEL
from tfcurva.store.memory import memory_bytes
from tfcurva.store.splits import BY_KEY, DEFAULT_SHARES, Split, checked_shares
from tfcurva.store.writer import write_store

_DEFAULT_ROOT = ".data"


@takes(ImportOptions)
def import_graph(
    out: str | os.PathLike | None = None,
    *,
    edges: Files = (),
    nodes: Files = (),
    tables: str | os.PathLike | None = None,
    schema: str | os.PathLike | None = None,
    write_schema: str | os.PathLike | None = None,
    arrays: str | os.PathLike | Mapping[str, Any] | None = None,
    dataset: str | None = None,
    root: str | os.PathLike | None = None,
    feature_files: Files = (),
    split_files: Files = (),
    split_fractions: Sequence[float] | None = None,
    split_by_key: bool = False,
    seed: int = 0,
    undirected: bool | None = None,
    reverse: bool = False,
    with_reverse: bool | None = None,
    dtype: str = "float32",
    pack: Sequence[int] = (),
    memory: str | int | None = None,
    overwrite: bool = False,
    **options: Any,
) -> dict[str, Any]:
    """Writes a store at `out` from exactly one source, and returns its `info`. docs/guides/importing.md has more.

    Args:
        out: The directory of the new store.
        edges: A table of edges in CSV, JSON, Parquet or Matrix Market, or a pattern or a directory of its shards:
            FILE, TYPE=FILE or SOURCE_TYPE:TYPE:TARGET_TYPE=FILE. Give several for a typed graph.
        nodes: A table of vertices, likewise: FILE or TYPE=FILE.
        tables: Related tables: a folder with a file for each, a SQLite or DuckDB file, or a postgresql:// address.
            Keys and references that are not declared are found, and so are times.
        schema: A TOML file that says what some or all of those tables are.
        write_schema: Where to draft such a file. Then no store is written, and the result has just the `schema`.
        arrays: A directory of .npy files, or of offset.bin, edges.bin and features.bin. In Python, also a mapping.
        dataset: cora, citeseer, pubmed, or one of OGB's or HGB's, such as ogbn-arxiv or hgb-imdb.
        root: Where the data set's raw files are, or are to be downloaded. By default, .data.
        feature_files: A feature or `label` as .npy, .npz or .json: FILE, NAME=FILE or TYPE:NAME=FILE.
        split_files: A split's ids or mask, or an .npz of several: FILE, NAME=FILE or TYPE:NAME=FILE.
        split_by_key: Draws train, valid and test from the labelled vertices, each by its own id, so that a new
            vertex moves no other. Vertices that have times are split by those. The shares are 0.8,0.1,0.1.
        split_fractions: Draws them likewise with these shares, such as 0.6,0.2,0.2.
        seed: Decides which ids those splits get.
        undirected: Adds the reverse of each edge that lacks one. By default, of those that a file calls undirected.
        reverse: Flips every edge. A vertex draws from the far ends of the edges that leave it.
        with_reverse: Gives each relation a reverse relation of its own, such as item:rev_buys:user. It is the
            default for related tables.
        dtype: How float features are stored: float32, float16, bfloat16, or int8 for the features of vertices.
        pack: The fanouts of training, such as 10,10. The features of arrays or a data set are then written in the
            order that the command `pack` would give them.
        memory: The most memory to use, such as 2GiB. By default, half of what is free. The rest goes to disk.
        overwrite: Replaces a store that is in the way.
    """
    refuse_unknown(import_graph, options)
    given = {"edges": bool(as_list(edges)), "arrays": arrays is not None, "dataset": dataset is not None}
    given["tables"] = tables is not None
    if sum(given.values()) != 1 or (as_list(nodes) and not given["edges"]):
        raise InputError(
            "Give exactly one source: --edges (with --nodes if you have them), --tables, --arrays or --dataset."
        )
    if tables is None and (schema or write_schema):
        raise InputError("--schema and --write_schema go with --tables only.")
    if pack and (given["edges"] or given["tables"] or as_list(feature_files)):
        raise InputError("--pack goes with --arrays or --dataset alone. Leave it out, and run `tfcurva pack` next.")
    if pack:
        check_fanouts(pack)
    settings = ImportOptions(**options)
    shares = DEFAULT_SHARES if split_fractions is None else checked_shares(split_fractions, "--split_fractions")
    split = Split(BY_KEY, shares, seed)
    settings.check_source(next(source for source in given if given[source]))
    schema_file = Path(schema) if schema else None
    if tables is not None and write_schema:
        return draft_schema(str(tables), schema_file, Path(write_schema), settings, memory_bytes(memory), overwrite)
    if out is None:
        raise InputError("--out must name the directory of the new store.")
    if with_reverse is None:
        with_reverse = given["tables"] and not undirected
    name = dataset.lower().replace("_", "-") if dataset else None
    if name is not None and name not in planetoid.NAMES and not name.startswith((*ogb.PREFIXES, hgb.PREFIX)):
        raise InputError(
            f"Unknown data set {dataset!r}. There are: {', '.join([*planetoid.NAMES, *ogb.ARCHIVES, 'hgb-imdb'])}."
        )
    if undirected and with_reverse:
        raise InputError("--undirected and --with_reverse both add each edge's reverse. Choose one.")
    direction = Direction(bool(undirected) or (name in ogb.STORED_ONE_WAY and not with_reverse), reverse)
    made_by = {"stage": "import", "source": name or ("arrays" if given["arrays"] else "tables"), **vars(direction)}
    with write_store(out, made_by=made_by, overwrite=overwrite, dtype=dtype) as writer:
        writer.manifest.codec = settings.codec_flags
        with open_database(writer.scratch, memory_bytes(memory)) as database:
            if given["edges"]:
                follows_files = undirected is None and not with_reverse
                write_tables(writer, database, edges, nodes, settings, direction, follows_files=follows_files)
            elif tables is not None:
                write_related(writer, database, str(tables), schema_file, settings, direction, Path(out))
            else:
                graph = _read_array_graph(name, arrays, Path(root or _DEFAULT_ROOT), writer.scratch, settings, seed)
                (graph.write_all_but_features if pack else graph.write)(writer, database, direction, settings)
            if with_reverse:
                add_reverses(writer, database)
        for relation in writer.manifest.edge_types if writer.manifest.history[-1]["undirected"] else ():
            relation.reverse = relation.name
        writer.add_timelines()
        for file in as_list(feature_files):
            add_feature_file(writer, file, settings)
        for file in as_list(split_files):
            add_split_file(writer, file)
        if split_by_key or split_fractions is not None:
            draw_splits(writer, split)
        if pack:
            graph.write_packed_features(writer, HotFirst(writer, pack, memory_bytes(memory)), settings)
        names = {*writer.manifest.feature_widths(writer.manifest.vertex_types), settings.label_column or LABEL}
        names |= {name or LABEL for name in settings.by_table.get("label_column", ())}
        if unused := [entry for entry in settings.index_lists if entry not in names]:
            raise InputError(f"--index_lists names {unused[0]!r}, which is no column, feature or label.")
    return info(out)


def _read_array_graph(
    dataset: str | None, arrays: Any, root: Path, scratch: Path, settings: ImportOptions, seed: int
) -> ArrayGraph:
    if dataset is None or dataset in planetoid.NAMES:
        return read_arrays(planetoid.read_planetoid(dataset, root) if dataset else arrays, scratch, settings)
    if dataset.startswith(hgb.PREFIX):
        return hgb.read_hgb(dataset, root, scratch, seed)
    return ogb.read_ogb(dataset, root, scratch)
