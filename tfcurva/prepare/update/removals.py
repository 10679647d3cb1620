"""The edges that an update removes. They stay in the database, and pass by in the order of the store's own."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.parquet

from tfcurva.prepare.database import Database, opened
from tfcurva.prepare.rewire.edits import is_among
from tfcurva.prepare.tables.edge_tables import PairTable
from tfcurva.prepare.tables.key_columns import ENDS
from tfcurva.store import hashing
from tfcurva.store.edge_writer import EdgeChunk, whole_lists
from tfcurva.store.keys import ABSENT
from tfcurva.store.manifest import EDGE_TIME, NO_TIME

_ROW_BYTES = 128  # On its way, with the copies that matching makes.
_POSITIONS = pa.schema({"key": pa.string(), "position": pa.int64()})
# Given a staged end, chunks of its distinct keys as they are staged, with their new positions or ABSENT.
Locate = Callable[[str], Iterator[tuple[pa.Array, np.ndarray]]]


class RemovedRows(NamedTuple):
    """A table of `source`, `target` and `time`. A row of `NO_TIME` takes all edges between its ends."""

    table: str
    is_turned: bool = False

    @staticmethod
    def of(database: Database, pairs: PairTable, locate: Locate) -> "RemovedRows":
        """Leaves out the rows of vertices that the update removes, since their edges go anyway."""
        table, files = f"removed_{uuid.uuid4().hex}", [database.scratch / f"{end}.parquet" for end in ENDS]
        for end, file in zip(ENDS, files, strict=True):
            with file.open("wb") as stream, pyarrow.parquet.ParquetWriter(stream, _POSITIONS) as writer:
                for keys, positions in locate(end):
                    writer.write_table(pa.table([keys, positions], _POSITIONS).filter(positions != ABSENT))
        with opened(files[0]) as sources, opened(files[1]) as targets:
            database.run(f"""
                CREATE TABLE {table} AS SELECT s.position AS source, t.position AS target, time
                FROM (SELECT {", ".join(ENDS)}, coalesce({pairs.time.sql}, ({NO_TIME})::BIGINT) AS time
                    FROM {pairs.file.table})
                JOIN read_parquet({sources}) s ON s.key = {ENDS[0]}
                JOIN read_parquet({targets}) t ON t.key = {ENDS[1]}""")
        return RemovedRows(table)

    def turned(self) -> "RemovedRows":
        return RemovedRows(self.table, not self.is_turned)


class Removals:
    """Those of one relation. No other query may run until `finish`."""

    def __init__(self, database: Database, tables: Sequence[RemovedRows], is_undirected: bool) -> None:
        self._is_undirected, self._num_not_found = is_undirected, 0
        self._pieces = map(_Piece, whole_lists(_in_order(database, tables)))
        self._piece = next(self._pieces, None)

    def take(self, chunk: EdgeChunk) -> np.ndarray:
        """Marks the edges that go. The chunks must come in order."""
        goes = np.zeros(len(chunk.sources), bool)
        while self._piece and len(goes):
            start, stop = np.searchsorted(chunk.sources, [self._piece.first_source, self._piece.last_source + 1])
            goes[start:stop] = self._piece.take(chunk, slice(start, stop))
            if stop == len(goes):  # The next chunk may go on with its sources.
                break
            self._advance()
        return goes

    def finish(self) -> int:
        """Returns how many of the edges to remove did not exist."""
        while self._piece:
            self._advance()
        return self._num_not_found

    def _advance(self) -> None:
        if self._piece:
            lacking = self._piece.not_found()
            is_counted = (lacking.sources <= lacking.targets) | (not self._is_undirected)
            self._num_not_found += int(np.count_nonzero(is_counted))
        self._piece = next(self._pieces, None)


class _Piece:
    """All the removals of a range of sources."""

    def __init__(self, rows: EdgeChunk) -> None:
        self._rows, self.first_source, self.last_source = rows, rows.sources[0], rows.sources[-1]
        self._identities, self._first_rows = np.unique(_identities(rows.sources, rows.targets, rows.times), True)
        self._is_found = np.zeros(len(self._identities), bool)
        self._has_times = bool((rows.times != NO_TIME).any())
        self._sources = np.unique(rows.sources)

    def take(self, chunk: EdgeChunk, part: slice) -> np.ndarray:
        suspects = np.flatnonzero(is_among(chunk.sources[part], self._sources))
        goes, edges = np.zeros(part.stop - part.start, bool), chunk.at(part.start + suspects)
        any_time = np.full(len(suspects), NO_TIME)
        for times in [any_time, edges.times] if self._has_times and EDGE_TIME in edges.features else [any_time]:
            identities = _identities(edges.sources, edges.targets, times)
            is_listed = is_among(identities, self._identities)
            self._is_found[np.searchsorted(self._identities, identities[is_listed])] = True
            goes[suspects[is_listed]] = True
        return goes

    def not_found(self) -> EdgeChunk:
        return self._rows.at(self._first_rows[~self._is_found])


def _identities(sources: np.ndarray, targets: np.ndarray, times: np.ndarray) -> np.ndarray:
    return hashing.of_arcs(sources << 32 | targets, times)


def _in_order(database: Database, tables: Sequence[RemovedRows]) -> Iterator[EdgeChunk]:
    if not tables:
        return
    ends = {False: "source, target", True: "target, source"}
    rows = " UNION ALL ".join(f"SELECT {ends[one.is_turned]}, time FROM {one.table}" for one in tables)
    for batch in filter(len, database.batches(f"FROM ({rows}) ORDER BY 1", _ROW_BYTES)):
        sources, targets, times = (column.to_numpy() for column in batch.columns)
        yield EdgeChunk(sources, targets, features={EDGE_TIME: times[:, None]})
