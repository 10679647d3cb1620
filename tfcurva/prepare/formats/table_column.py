"""One column of a table, and SQL that reads its values as text, numbers or lists."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

from tfcurva.prepare.formats import conventions
from tfcurva.prepare.options import ImportOptions
from tfcurva.prepare.tables import missing

_NUMBER_TYPES = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT", "FLOAT", "DOUBLE", "DECIMAL", "BOOLEAN")
_OPAQUE_TYPES = ("STRUCT", "MAP", "UNION", "BLOB", "GEOMETRY", "JSON")
FIELDS = "fields"  # The one column of a wide table: a list of each row's fields.
GROUPED_NUMBER = r"[-+]?[1-9]\d{0,2}([,.'\pZ]\d{3})+([.,]\d+)?"  # With separators of thousands.
NO_NUMBER = "'inf'::FLOAT"  # What is staged for a value that is neither a number nor missing.


def with_point(text: str, options: ImportOptions) -> str:
    """The text, with a decimal point where it is a number with a decimal comma."""
    return rf"regexp_replace({text}, '^([-+]?\d*),(\d+)', '\1.\2')" if options.decimal_comma else text


def without_zero_fraction(text: str) -> str:
    """`11` for `11.0`, which is how pandas writes the integers of a column that has a gap."""
    return rf"CASE WHEN suffix({text}, '.0') THEN regexp_replace({text}, '^(-?[1-9]\d*|0)\.0$', '\1') ELSE {text} END"


@dataclass(frozen=True)
class TableColumn:
    name: str
    sql: str
    type: str
    options: ImportOptions = field(compare=False, repr=False)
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
        return self.began_with_numbers or self.type.removeprefix("U").startswith(_NUMBER_TYPES)

    @property
    def is_opaque(self) -> bool:
        return self.type.startswith(_OPAQUE_TYPES)

    @property
    def text(self) -> str:
        """Its value as trimmed text, NULL if empty."""
        return f"nullif(trim({self.sql}::VARCHAR), '')"

    @property
    def with_point(self) -> str:
        return with_point(self.text, self.options)

    @property
    def floats(self) -> str:
        """Its value as a FLOAT, and NULL where it is no number."""
        if self.type != "VARCHAR":
            return f"TRY_CAST({self.sql} AS FLOAT)"
        return f"coalesce(TRY_CAST({self.with_point} AS FLOAT), TRY_CAST({self.text} AS BOOLEAN)::FLOAT)"

    @property
    def feature_values(self) -> str:
        """Its value as a FLOAT or a list of them: NULL or NaN where it is missing, and else `NO_NUMBER`."""
        if self.is_list:
            item = dataclasses.replace(self, sql="item", type=self.type.rpartition("[")[0])
            return f"list_transform({self.sql}, lambda item: {item.feature_values})"
        otherwise = f"CASE WHEN NOT {missing.is_missing_number(self.text, self.options)} THEN {NO_NUMBER} END"
        is_excluded = missing.is_given_as_missing(self.text, self.options)
        return f"CASE WHEN NOT {is_excluded} THEN coalesce({self.floats}, {otherwise}) END"

    def as_list(self, separators: str = r",;|\s") -> "TableColumn":
        """A field such as `1,2,3` or `[1. 2. 3.]`, as a list of texts. A missing one is NULL."""
        if self.is_list:
            return self
        text = missing.or_null(self.text, self.options)
        items = f"regexp_split_to_array(trim({text}, ' []{{}}()'), '[{separators}]')"
        items = f"list_filter(list_transform({items}, lambda x: trim(x, ' \"''')), lambda x: x <> '')"
        return dataclasses.replace(self, sql=items, type="VARCHAR[]")


def list_of(columns: Sequence[TableColumn]) -> str:
    """The values of these columns, which have one type, as one list."""
    places = [column.place_in_fields for column in columns]
    if all(places):
        return f"list_select({FIELDS}, {places})"
    return f"[{', '.join(column.sql for column in columns)}]"
