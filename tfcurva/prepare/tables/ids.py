"""Checks the staged ids of tables, and gives back their form to whole numbers that went through floats."""

from collections.abc import Mapping, Sequence

from tfcurva.notices import notice
from tfcurva.prepare.database import Database
from tfcurva.prepare.formats.conventions import SPREADSHEET_ERROR
from tfcurva.prepare.formats.table_column import TableColumn
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.tables.number_roles import LARGEST_EXACT_INTEGER

# A table, and its columns of ids by the names under which they are staged.
IdColumns = tuple[TableFile, Mapping[str, TableColumn]]
# `11.0` from pandas, `1e+05` from R and `1.100000000000000000e+01` from NumPy. `0E8` is an airport.
_FLOAT = r"-?(0|[1-9]\d*)\.\d+|-?\d(\.\d+)?[eE]\+\d+"
_FIRST_SPARE_KEY, _SHARD_BITS = 10**15, 36
_LARGEST_EXACT_DOUBLE = 1 << 53
_DIGITS_OF_PRINTF = 5  # `%g` rounds to six digits, and drops a last zero. R is short only where that is exact.


def check_present(file: TableFile, staged: str, column: TableColumn, *, may_drop: bool = False) -> None:
    """Refuses a missing id. `NA` and `null` are missing among numbers. Among names they may be Namibia, or a word."""
    options = file.options
    is_missing = f"{staged} IS NULL OR {options.codec.is_marker(staged)}"
    is_abbreviation = options.codec.is_abbreviation(staged)
    if file.is_numeric(column):
        is_missing += f" OR {is_abbreviation}"
    if column.type == "FLOAT":
        complaint = f"the id {{}} in column {column.name!r} is a float of 32 bits, and has lost its last digits."
        is_rounded = f"abs({staged}::DOUBLE) >= {LARGEST_EXACT_INTEGER} AND isfinite({staged}::DOUBLE)"
        file.refuse(is_rounded, staged, f"{complaint} Export the ids again, as integers.")
    is_error = f"prefix({staged}, '#') AND regexp_full_match({staged}, '{SPREADSHEET_ERROR}')"
    if not file.count(f"{is_missing} OR {is_abbreviation} OR {is_error}"):
        return
    if may_drop and (options.on_dangling == "drop" or file.is_of_database):
        file.drop(is_missing, "edges that lack an end")
    file.refuse(f"{is_error} AND {staged} <> '#N/A'", staged, "the id is a spreadsheet's error, {}. Mend its formula.")
    file.refuse(f"{staged} IS NULL", staged, f"the id in column {column.name!r} is empty. Fill it, or delete the row.")
    way_out = "Fill it, or delete the row." + options.advice(" If it is an id, name it in --not_missing.")
    file.refuse(is_missing, staged, f"the id in column {column.name!r} is {{}}, which marks a missing value. {way_out}")
    complaint = f"{{}} in column {column.name!r} is kept as an id. If it marks a missing one, delete the row."
    file.tell(is_abbreviation, staged, complaint)


def restore_integers(database: Database, tables: Sequence[IdColumns]) -> None:
    """Turns ids such as `1.0` into `1`. If any id has a fraction, as `1.1` does, all stay as they are written."""
    with_floats = []
    for file, columns in tables:
        for staged in columns:
            ((count, has_fraction),) = database.rows(f"""
                SELECT count(*), bool_or(TRY_CAST({staged} AS DOUBLE) % 1 <> 0)
                FROM {file.table} WHERE {_is_float(staged)}""")
            if has_fraction:
                complaint = "the id {} has a fraction, so ids are kept as they are written. Check that these are ids."
                file.tell(f"{_is_float(staged)} AND TRY_CAST({staged} AS DOUBLE) % 1 <> 0", staged, complaint)
                return
            if count:
                with_floats.append((file, staged))
    for file, staged in with_floats:
        file.refuse(
            f"{_is_float(staged)} AND {_has_lost_digits(staged)}",
            staged,
            "the id {} went through a float, and has lost its last digits. Export the ids again, as text.",
        )
        file.update(staged, f"{staged}::DOUBLE::BIGINT::VARCHAR", _is_float(staged))


def _is_float(text: str) -> str:
    return f"((contains({text}, '.') OR contains({text}, '+')) AND regexp_full_match({text}, '{_FLOAT}'))"


def _has_lost_digits(text: str) -> str:
    """A spreadsheet saves a long number as it shows it: `1.23457E+11`."""
    decimals = rf"len(regexp_extract({text}, '\.(\d+)', 1))"
    exponent = rf"coalesce(TRY_CAST(regexp_extract({text}, '\+(\d+)', 1) AS INTEGER), 0)"
    is_rounded = f"{decimals} < {exponent} AND (contains({text}, 'E') OR {decimals} + 1 >= {_DIGITS_OF_PRINTF})"
    return f"(abs(TRY_CAST({text} AS DOUBLE)) >= {_LARGEST_EXACT_DOUBLE} OR ({is_rounded}))"


def name_keyless_rows(file: TableFile) -> None:
    """Gives a key that no other row has to each row of a related table that lacks one. Integers stay integers."""
    if not (found := file.first("key IS NULL", "key")):
        return
    shard = file.shards.index(file)
    number = f"(-({_FIRST_SPARE_KEY + (shard << _SHARD_BITS)} + rowid))::VARCHAR"
    count = file.update("key", number, "key IS NULL")
    notice(f"{file.where(found[0])}: the key is empty, so the row is given a negative number. Such rows: {count}.")
