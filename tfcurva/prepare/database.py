"""DuckDB on a scratch directory: it parses, joins and sorts within a memory limit, and spills the rest."""

import contextlib
import errno
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from types import FrameType
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from tqdm import tqdm

from tfcurva.columns.sql import literal
from tfcurva.errors import InputError
from tfcurva.prepare.doubts import Doubts
from tfcurva.store.directory import FULL_DISK
from tfcurva.store.memory import format_bytes

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_CHUNK_BYTES = 8 << 20
# DuckDB's limit covers its own buffers. The rest is for the chunks on their way to the writer.
_DATABASE_SHARE = 0.6
_LEAST_BYTES = 128 << 20
_BYTES_PER_THREAD = 256 << 20


def chunk_rows(row_bytes: int) -> int:
    return max(_CHUNK_BYTES // max(row_bytes, 1), 1)


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def to_matrix(lists: pa.Array) -> np.ndarray:
    """A column of lists of equal length, as rows. NULL becomes NaN."""
    return lists.flatten().to_numpy(zero_copy_only=False).reshape(len(lists), -1)


@dataclass
class StoredField:
    """A feature or a raw field. `sql` gives a list for each row, and `to_rows` turns those into `(rows, width)`."""

    sql: str
    width: int
    to_rows: Callable[[pa.Array], np.ndarray] = to_matrix
    value_bytes: int = 8  # What each stored value takes on its way.

    @property
    def row_bytes(self) -> int:
        return self.width * self.value_bytes


@contextlib.contextmanager
def _plain_name(path: Path) -> Iterator[str]:
    """Another name for a file or directory. DuckDB takes `?`, `*`, `[` and `\\` in a path for syntax of its own."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield f"/proc/self/fd/{descriptor}"
    finally:
        os.close(descriptor)


@contextlib.contextmanager
def opened(path: Path) -> Iterator[str]:
    """An SQL string by which queries inside the block can read the file."""
    with _plain_name(path) as name:
        yield literal(name)


class Database:
    def __init__(self, connection: "DuckDBPyConnection", scratch: Path, memory: int) -> None:
        self.connection, self.scratch, self.memory = connection, scratch, memory
        self.doubts = Doubts()

    def run(self, sql: str, title: str | None = None) -> None:
        """With a title, a long query shows its progress on a terminal."""
        done = threading.Event()

        def show() -> None:
            with tqdm(desc=title, total=100, bar_format="{l_bar}{bar}| {elapsed}", delay=2, leave=False) as bar:
                while not done.wait(0.5):
                    bar.update(max(self.connection.query_progress() - bar.n, 0))

        with contextlib.ExitStack() as cleanup:
            if title and sys.stderr.isatty():
                cleanup.enter_context(ThreadPoolExecutor(1)).submit(show)
                cleanup.callback(done.set)
            self.connection.execute(sql)

    def rows(self, sql: str) -> list[tuple]:
        return self.connection.execute(sql).fetchall()

    def first(self, sql: str) -> tuple | None:
        return next(iter(self.rows(f"{sql} LIMIT 1")), None)

    def value(self, sql: str) -> Any:
        return self.rows(sql)[0][0]

    def batches(self, sql: str, row_bytes: int = 32) -> Iterator[pa.RecordBatch]:
        """Streams a result. No other query may run until it is used up."""
        yield from self.connection.sql(sql).to_arrow_reader(chunk_rows(row_bytes))

    def field_rows(self, sql: str, field: StoredField) -> Iterator[np.ndarray]:
        """Streams the rows of a field, from a query whose one column is its lists."""
        return (field.to_rows(batch.column(0)) for batch in self.batches(sql, field.row_bytes))

    def values(self, sql: str) -> Iterator[np.ndarray]:
        return (batch.column(0).to_numpy() for batch in self.batches(sql))


@contextlib.contextmanager
def _cancel_on_ctrl_c(connection: "DuckDBPyConnection") -> Iterator[None]:
    """Left alone, DuckDB answers Ctrl-C only once its other threads have finished their tasks, however long."""
    previous = signal.getsignal(signal.SIGINT)
    if not callable(previous) or threading.current_thread() is not threading.main_thread():
        yield
        return

    def cancel(number: int, frame: FrameType | None) -> None:
        try:
            previous(number, frame)
        except BaseException:
            connection.interrupt()
            raise

    signal.signal(signal.SIGINT, cancel)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)


@contextlib.contextmanager
def open_database(scratch: Path, memory: int) -> Iterator[Database]:
    import duckdb  # It takes 30 MiB, which training, a user of this module too, can do without.

    limit = max(int(memory * _DATABASE_SHARE), _LEAST_BYTES)
    config: dict[str, Any] = {
        "memory_limit": f"{limit}B",
        "autoinstall_known_extensions": False,
        "enable_external_file_cache": False,  # It goes by name, and `opened` gives many files the same one.
    }
    try:
        with (
            _plain_name(scratch) as folder,
            duckdb.connect(config=config | {"temp_directory": f"{folder}/spill"}) as connection,
            _cancel_on_ctrl_c(connection),
        ):
            database = Database(connection, scratch, max(memory, _LEAST_BYTES))
            # A log is of no use for a file that is thrown away, and DuckDB misnames it where the path has a `?`.
            database.run(f"ATTACH '{folder}/import.duckdb' AS staged (RECOVERY_MODE 'no_wal_writes'); USE staged")
            # Trying to compress floats takes a quarter of the time of staging them, and saves an eighth of their room.
            database.run("SET disabled_compression_methods = 'alp,alprd'")
            threads = f"least(current_setting('threads'), {max(limit // _BYTES_PER_THREAD, 1)})"
            # Each shard and each column adds a level to some expression.
            database.run(f"""
                SET threads = {threads}; SET enable_progress_bar = true; SET enable_progress_bar_print = false;
                PRAGMA disable_checkpoint_on_shutdown; SET max_expression_depth = 100000; SET TimeZone = 'UTC'""")
            yield database
    except duckdb.OutOfMemoryException as error:
        raise InputError(
            f"The import does not fit in {format_bytes(memory)}, or {scratch.parent.parent} is full. "
            f"Raise --memory or free some disk. ({str(error).splitlines()[0]})"
        ) from None
    except RuntimeError as error:
        if "Query interrupted" in str(error):  # DuckDB's form of Ctrl-C.
            raise KeyboardInterrupt from None
        raise
    except (duckdb.Error, pa.ArrowException) as error:
        if code := is_disk_fault(error):
            raise OSError(code, os.strerror(code)) from None
        raise


def is_disk_fault(error: Exception) -> int:
    """The error number, if DuckDB's message tells of a full disk or of too many open files, or else 0."""
    return next((code for code in (*FULL_DISK, errno.EMFILE) if os.strerror(code) in str(error)), 0)
