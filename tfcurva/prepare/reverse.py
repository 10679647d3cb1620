"""`--with_reverse`: gives each relation a reverse of its own, with the same weights and columns."""

import pyarrow as pa

from tfcurva.errors import InputError
from tfcurva.prepare.database import Database
from tfcurva.prepare.edge_order import Direction, EdgeRelation, write_edges
from tfcurva.store.edge_writer import EdgeChunk
from tfcurva.store.manifest import MAX_TYPES, EdgeType
from tfcurva.store.writer import StoreWriter

_PREFIX = "rev_"


def reverse_name(name: str) -> str:
    """`item:rev_buys:user` for `user:buys:item`."""
    parts = name.split(":")
    return f"{parts[2]}:{_PREFIX}{parts[1]}:{parts[0]}" if len(parts) == 3 else _PREFIX + name


def add_reverses(writer: StoreWriter, database: Database) -> None:
    """They come after all the given relations, which so keep their numbers."""
    given = list(writer.manifest.edge_types)
    if 2 * len(given) > MAX_TYPES:
        raise InputError(
            f"With their reverses, {len(given)} relations would pass the limit of {MAX_TYPES}. Pass --undirected "
            "instead of --with_reverse."
        )
    for relation in given:
        name = reverse_name(relation.name)
        if any(other.name == name for other in given):
            raise InputError(f"The edges already have a relation {name!r}. Rename it, or leave out --with_reverse.")
        write_edges(writer, database, name, _stage(writer, database, relation), Direction(reverse=True))
        database.run("DROP TABLE edges")
        relation.reverse = name
        turned = writer.manifest.edge_types[-1]
        turned.reverse, turned.columns, turned.codecs = relation.name, list(relation.columns), relation.codecs


def _stage(writer: StoreWriter, database: Database, relation: EdgeType) -> EdgeRelation:
    if relation.count == 0:
        database.run("CREATE TABLE edges (source BIGINT, target BIGINT)")
        return EdgeRelation("edges")
    for number, chunk in enumerate(writer.read_edges_back(relation)):
        rows = database.connection.from_arrow(_as_table(chunk))
        if number == 0:
            rows.create("edges")
        else:
            rows.insert_into("edges")
    widths = {name: rows.shape[1] for name, rows in chunk.features.items()}
    return EdgeRelation("edges", relation.weights is not None, widths)


def _as_table(chunk: EdgeChunk) -> pa.Table:
    columns = {"source": chunk.sources, "target": chunk.targets}
    if chunk.weights is not None:
        columns["weight"] = chunk.weights
    for number, rows in enumerate(chunk.features.values()):
        values = rows if rows.dtype.kind in "iu" else rows.astype("float32")  # Arrow has no bfloat16.
        columns[f"feature{number}"] = pa.FixedSizeListArray.from_arrays(values.reshape(-1), rows.shape[1])
    return pa.table(columns)
