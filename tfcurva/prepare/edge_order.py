"""Brings one edge type into the store's order, and applies `--reverse` and `--undirected` on the way."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from tfcurva.prepare.database import Database, to_matrix
from tfcurva.store.edge_writer import EdgeChunk
from tfcurva.store.manifest import EDGE_TIME
from tfcurva.store.writer import StoreWriter


@dataclass(frozen=True)
class Direction:
    undirected: bool = False
    reverse: bool = False


@dataclass
class EdgeRelation:
    """A table or view of `source` and `target` positions, with `weight` and `feature0`, `feature1`, ... as stated."""

    sql: str
    weighted: bool = False
    feature_widths: dict[str, int] = field(default_factory=dict)
    marks_undirected: bool = False  # Whether a column `is_undirected` says which edges go both ways.
    # For a feature whose lists are not yet its rows. It is applied after the sort, which so moves less.
    to_rows: dict[str, Callable[[pa.Array], np.ndarray]] = field(default_factory=dict)

    @property
    def payload(self) -> list[str]:
        return ["weight"] * self.weighted + [f"feature{i}" for i in range(len(self.feature_widths))]


def sort_edges(
    writer: StoreWriter, database: Database, name: str, chunks: Iterable[EdgeChunk], direction: Direction
) -> None:
    """As `write_edges`, for edges that come in chunks, in any order."""
    edges = None
    for chunk in chunks:
        columns = {"source": chunk.sources, "target": chunk.targets}
        if chunk.weights is not None:
            columns["weight"] = chunk.weights
        for number, rows in enumerate(chunk.features.values()):
            values = rows.astype(np.float32) if rows.dtype.name.endswith("float16") else rows  # DuckDB has neither.
            columns[f"feature{number}"] = pa.FixedSizeListArray.from_arrays(values.reshape(-1), rows.shape[1])
        table = database.connection.from_arrow(pa.table(columns))
        (table.insert_into if edges else table.create)("edges")
        edges = EdgeRelation("edges", "weight" in columns, {key: rows.shape[1] for key, rows in chunk.features.items()})
    if edges is None:
        return writer.add_edge_type(name, [])
    write_edges(writer, database, name, edges, direction)
    return database.run("DROP TABLE edges")


def write_edges(writer: StoreWriter, database: Database, name: str, edges: EdgeRelation, direction: Direction) -> None:
    source, target = ("target", "source") if direction.reverse else ("source", "target")
    payload = "".join(f", {column}" for column in edges.payload)
    query = f"SELECT {source} AS head, {target} AS tail{payload} FROM {edges.sql}"
    if direction.undirected or edges.marks_undirected:
        times = [f"feature{place}" for place, field in enumerate(edges.feature_widths) if field == EDGE_TIME]
        same_time = "".join(f" AND back.{column} = edge.{column}" for column in times)
        query += f"""
            UNION ALL SELECT {target}, {source}{payload} FROM {edges.sql} AS edge
            ANTI JOIN {edges.sql} AS back ON back.source = edge.target AND back.target = edge.source{same_time}
            WHERE {"true" if direction.undirected else "edge.is_undirected"}"""

    def to_chunk(batch: pa.RecordBatch) -> EdgeChunk:
        return EdgeChunk(
            batch["head"].to_numpy(),
            batch["tail"].to_numpy(),
            batch["weight"].to_numpy() if edges.weighted else None,
            {
                name: edges.to_rows.get(name, to_matrix)(batch[f"feature{i}"])
                for i, name in enumerate(edges.feature_widths)
            },
        )

    # Parallel edges sort by their payload, so the store does not depend on the order of the input's rows.
    batches = database.batches(f"{query} ORDER BY ALL", 32 + 8 * sum(edges.feature_widths.values()))
    writer.add_edge_type(name, map(to_chunk, batches), weighted=edges.weighted)
