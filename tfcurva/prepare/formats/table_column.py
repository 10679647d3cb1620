"""One column of a table, and SQL that reads its values as text, numbers or lists."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from tfcurva.columns.codec import BETWEEN_NUMBERS, Codec
from tfcurva.prepare.formats import conventions

_NUMBER_TYPES = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT", "FLOAT", "DOUBLE", "DECIMAL", "BOOLEAN")
_OPAQUE_TYPES = ("STRUCT", "MAP", "UNION", "BLOB", "GEOMETRY", "JSON")
FIELDS = "fields"  # The one column of a wide table: a list of each row's fields.


@dataclass(frozen=True)
class TableColumn:
    name: str
    sql: str
    type: str
    codec: Codec = field(compare=False, repr=False)  # What holds for all columns of its table.
    is_unnamed: bool = False  # Its header is empty.
    began_with_numbers: bool = False  # It is read as text, but the format gave its first values as numbers.
    place_in_fields: int | None = None

    @cached_property
    def plain_name(self) -> str:
        return conventions.plain_name(self.name)

    @property
    def is_list(self) -> bool:
        return self.type.endswith("]")

    @property
    def has_number_type(self) -> bool:
        is_typed = self.type.removeprefix("U").startswith(_NUMBER_TYPES)
        return (self.began_with_numbers or is_typed) and not self.is_opaque

    @property
    def is_opaque(self) -> bool:
        return self.type.startswith(_OPAQUE_TYPES) or self.type.count("[") > 1

    @property
    def text(self) -> str:
        """Its value as trimmed text, NULL if empty."""
        if self.type.startswith("DECIMAL") and not self.is_list:
            return without_last_zeros(f"{self.sql}::VARCHAR")
        return f"nullif(trim({self.sql}::VARCHAR), '')"

    @property
    def with_point(self) -> str:
        return self.codec.with_point(self.text)

    @property
    def numbers(self) -> str:
        """Its value as `Codec.number` gives it, or a list of such."""
        if self.is_list:
            item = dataclasses.replace(self, sql="item", type=self.type.rpartition("[")[0])
            return f"list_transform({self.sql}, lambda item: {item.numbers})"
        return self.codec.number(self.text, None if self.type == "VARCHAR" else self.sql)

    def as_list(self, separator: str = BETWEEN_NUMBERS) -> "TableColumn":
        """A field such as `1,2,3` or `[1. 2. 3.]`, as a list of texts. A missing one is NULL."""
        items = dataclasses.replace(self.codec, separator=separator).items(self.codec.or_null(self.text))
        return self if self.is_list else dataclasses.replace(self, sql=items, type="VARCHAR[]")


def without_last_zeros(decimal: str) -> str:
    """A warehouse writes the id 5 as 5.000000000, and 0 as 0E-38."""
    return rf"regexp_replace({decimal}, '\.0*$|(\.\d*?)0+$|^(0)E-\d+$', '\1\2')"


def list_of(columns: Sequence[TableColumn]) -> str:
    """The values of these columns, which have one type, as one list."""
    places = [column.place_in_fields for column in columns]
    if all(places):
        return f"list_select({FIELDS}, {places})"
    return f"[{', '.join(column.sql for column in columns)}]"
