"""`--feature_file`: features or labels that come in a file of their own, for vertices that a source has listed."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa

from tfcurva.columns.codec import BETWEEN_NUMBERS
from tfcurva.errors import InputError
from tfcurva.prepare import index_lists
from tfcurva.prepare.arrays.files import check_numbers, load_array
from tfcurva.prepare.arrays.graph import Rows, as_floats, checked_features
from tfcurva.prepare.database import chunk_rows
from tfcurva.prepare.formats.file_arguments import split_prefix
from tfcurva.prepare.labels import write_labels
from tfcurva.prepare.options import ImportOptions, report_mended
from tfcurva.prepare.spool import row_chunks
from tfcurva.store.keys import ABSENT, as_keys
from tfcurva.store.manifest import DEFAULT_FEATURE, LABEL, VertexType
from tfcurva.store.writer import StoreWriter


def parse_side_file(writer: StoreWriter, argument: object) -> tuple[VertexType, str, Path]:
    """Reads `FILE`, `NAME=FILE` or `TYPE:NAME=FILE`. The type is by default the first, and the name empty."""
    prefix, path = split_prefix(argument)
    type_name, _, name = (prefix or "").rpartition(":")
    types = {entry.name: entry for entry in writer.manifest.vertex_types}
    if type_name and type_name not in types:
        raise InputError(f"{argument} names the vertex type {type_name!r}, but there are: {', '.join(types)}.")
    if not path.is_file():
        raise InputError(f"{path} is not a file.")
    return types[type_name or next(iter(types))], name, path


def check_rows_follow_ids(writer: StoreWriter, vertex_type: VertexType, origin: object, rows: int) -> None:
    """The ids must count the rows, from 0 or from 1."""
    ends = writer.key_map(vertex_type).keys.at(np.array([0, vertex_type.count - 1][: 2 * vertex_type.count])).tolist()
    if rows != vertex_type.count or ends not in ([0, rows - 1], [1, rows]):
        raise InputError(
            f"The rows of {origin} are for the ids from 0 on, or from 1 on. It has {rows} rows, but the "
            f"{vertex_type.count} {vertex_type.name} ids run over {ends}. List every vertex in --nodes, or give these "
            "values by id."
        )


def add_feature_file(writer: StoreWriter, argument: object, options: ImportOptions) -> None:
    vertex_type, name, path = parse_side_file(writer, argument)
    name = name or DEFAULT_FEATURE
    if name in vertex_type.features or (name == LABEL and writer.manifest.label):
        raise InputError(
            f"The source already gives {name!r}. Give the file a name of its own: --feature_file=NAME={path}"
        )
    if path.suffix.lower() == ".json":
        chunks = _json_rows(writer, vertex_type, path, name in options.index_lists)
        if name in options.index_lists:
            vertex_type.codecs[name.lower()] = {"separator": BETWEEN_NUMBERS, "are_indices": True}
    elif path.suffix.lower() in (".npy", ".npz"):
        array = load_array(path)
        check_numbers(path, array)
        check_rows_follow_ids(writer, vertex_type, path, array.shape[0])
        chunks = row_chunks(array)
    else:
        raise InputError(f"--feature_file takes .npy, SciPy's .npz or .json, but got {path}. Tables go to --nodes.")
    if name == LABEL:
        write_labels(writer, [(vertex_type, chunks)], task=options.task)
    else:
        writer.add_vertex_feature(vertex_type, name, checked_features(as_floats(Rows(str(path), chunks)), options))


def _json_rows(writer: StoreWriter, vertex_type: VertexType, path: Path, are_indices: bool) -> Iterator[np.ndarray]:
    """From an object that maps each id to a list. It is parsed in memory."""
    try:
        body = json.loads(path.read_bytes())
        keys = list(body.keys())
        lists = pa.array(map(np.atleast_1d, map(np.float64, body.values())), pa.list_(pa.float64()))
    except (ValueError, TypeError, AttributeError, pa.ArrowException) as error:
        raise InputError(f"{path} must be a JSON object from each id to a list of numbers: {error}.") from None
    rows = writer.key_map(vertex_type).keys.find(as_keys(keys))
    report_mended(path, np.count_nonzero(rows == ABSENT), "left out ids that are no vertex")
    order = np.full(vertex_type.count, ABSENT)
    order[rows[rows != ABSENT]] = np.flatnonzero(rows != ABSENT)
    if len(lacking := np.flatnonzero(order == ABSENT)):
        key = writer.key_map(vertex_type).keys.at(lacking[:1]).tolist()[0]
        raise InputError(f"{path} has nothing for vertex {key!r}. Add it there, or check --id_column.")
    lengths, values = lists.value_lengths().to_numpy(), lists.flatten().to_numpy()
    if are_indices:
        bad = np.repeat(np.arange(len(keys)), lengths)[~np.isin(values, np.arange(index_lists.MAX_WIDTH))]
        width, rule = int(values.max(initial=0)) + 1 if not len(bad) else 0, index_lists.RULE
    else:
        bad, width = np.flatnonzero(lengths != lengths[:1]), int(lengths.max(initial=0))
        rule = "the list is not as long as the first. If these are indices, name the feature in --index_lists"
    if len(bad):
        raise InputError(f"{path}, id {keys[bad[0]]!r}: {rule}.")
    for start in range(0, len(order), step := chunk_rows(8 * width)):
        part = lists.take(order[start : start + step])
        yield index_lists.multi_hot(part, width) if are_indices else part.flatten().to_numpy().reshape(len(part), width)
