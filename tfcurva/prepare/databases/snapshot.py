"""What the readers of all databases give."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa


class ForeignKey(NamedTuple):
    """Without `parent_columns`, it refers to the parent's primary key."""

    columns: list[str]
    parent: str
    parent_columns: list[str]


@dataclass
class Declared:
    """What a database says of one table.

    Attributes:
        types: By column, in the table's order and in the database's own words.
        texts: The columns that are declared as text.
    """

    types: dict[str, str] = field(default_factory=dict)
    texts: list[str] = field(default_factory=list)
    key: list[str] = field(default_factory=list)
    foreign_keys: list[ForeignKey] = field(default_factory=list)


class Snapshot:
    """One read-only transaction.

    Attributes:
        errors: What its driver raises.
    """

    errors: tuple[type[Exception], ...]

    def connect(self) -> None:
        raise NotImplementedError

    def tables(self) -> dict[str, Declared]:
        raise NotImplementedError

    def batches(self, name: str, table: Declared) -> Iterator[pa.RecordBatch]:
        """Each takes a few MiB."""
        raise NotImplementedError

    def close(self) -> None:
        raise NotImplementedError
