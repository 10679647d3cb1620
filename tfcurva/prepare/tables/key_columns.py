"""Chooses the columns that hold ids: by a flag, else by the names that tools write, else by place and aloud."""

import re

from tfcurva.errors import InputError
from tfcurva.notices import notice
from tfcurva.prepare.formats import conventions, names
from tfcurva.prepare.formats.conventions import OUR_EDGE_NAMES, EdgeNames
from tfcurva.prepare.formats.table_column import TableColumn
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.tables.finding_times import holds_times
from tfcurva.prepare.tables.number_roles import is_key_name

ENDS = ("source_key", "target_key")  # As they are staged.
_FRACTION = re.compile(r"-?\d*[.,]\d*[1-9]\d*")
_MOST_TRIED, _LEAST_IDS, _CLEARLY = 10, 5, 0.3
_DAY = re.compile(r"\d{4}-\d\d-\d\d|\d\d?[/.]\d\d?[/.]\d{4}")


def _edge_names_of(file: TableFile) -> EdgeNames:
    """The convention that the table follows."""
    for usual in conventions.edge_names_among({column.plain_name for column in file.columns}):
        source = file.find(usual.source)
        # After two other columns, `from` and `to` may be the span of time in which an edge holds.
        is_late = source is not None and _is_after_two_others(file, source)
        if usual == OUR_EDGE_NAMES or not (source and is_late and any(map(_DAY.match, file.sample(source)))):
            return usual
    return OUR_EDGE_NAMES


class EdgeEnds:
    """Claims the ends that are named. Call `settle` once the other named columns are claimed."""

    def __init__(self, file: TableFile) -> None:
        self._file, self.names = file, _edge_names_of(file)
        self._source = file.claim("key", file.options.src_column, [self.names.source], "--src_column")
        self._target = file.claim("key", file.options.dst_column, [self.names.target], "--dst_column")

    def settle(self) -> dict[str, TableColumn]:
        file, options = self._file, self._file.options
        lacking = [self._source, self._target].count(None)
        free = _free_columns(file)
        candidates = [column for column in free if not _counts_rows(file, column)]
        if len(candidates) < lacking:
            candidates = free
        if lacking and len(candidates) > lacking and not file.notes.has_named_ends:
            candidates = _likely_ends(file.shards[0], candidates, lacking)
        is_open = lacking > 0 and len(file.columns) > 2 and not file.notes.has_named_ends
        source = self._source or _take_first(file, candidates, "--src_column")
        target = self._target or _take_first(file, candidates, "--dst_column")
        is_by_name = not options.src_column and not options.dst_column and self.names != OUR_EDGE_NAMES
        is_surprising = is_by_name and source.plain_name.isalpha() and _is_after_two_others(file, source)
        if is_open and lacking == len(ENDS) and file is file.shards[0]:
            _check_are_ends(file, [source, target], [column for column in candidates if column in file.unclaimed])
        if (is_open or is_surprising) and file is file.shards[0]:
            notice(
                f"{file.path}: edges run from column {source.name!r} to column {target.name!r}, chosen by "
                f"{'place' if is_open else 'name'} among {file.names}. "
                + options.advice("--src_column and --dst_column choose others.", "Name others `src` and `dst`.")
            )
        for column in file.unclaimed:
            if _counts_rows(file, column):
                file.set_aside(column, "key")
        return dict(zip(ENDS, (_checked(file, source), _checked(file, target)), strict=True))


def _likely_ends(file: TableFile, columns: list[TableColumn], count: int) -> list[TableColumn]:
    """Without dates, amounts and a key of the rows themselves, as long as enough are left."""
    if any(column not in file.columns for column in columns):
        return columns
    kept: list[TableColumn] = []
    for place, column in enumerate(columns[:_MOST_TRIED]):
        values, left = file.sample(column), len(kept) + len(columns) - place - 1
        has_fractions = file.is_numeric(column) and any(map(_FRACTION.fullmatch, values))
        is_own_key = place == 0 and (
            column.plain_name == "id" or names.names_table(column.name, file.path.name.split(".")[0])
        )
        if left < count or not (has_fractions or holds_times(file, column) or (is_own_key and _has_no_repeats(values))):
            kept.append(column)
    return kept + columns[_MOST_TRIED:]


def _check_are_ends(file: TableFile, ends: list[TableColumn], others: list[TableColumn]) -> None:
    """Refuses where a further column suits one of the two better, by its name or by the values that they share."""

    def overlap(one: TableColumn, other: TableColumn) -> float:
        first, second = set(file.sample(one)), set(file.sample(other))
        return len(first & second) / len(first | second) if min(len(first), len(second)) >= _LEAST_IDS else 0

    are_named = sum(is_key_name(end.name) for end in ends)
    for other in others[:_MOST_TRIED]:
        is_closer = max(overlap(end, other) for end in ends) > overlap(*ends) + _CLEARLY and not file.is_numeric(other)
        if is_closer or (is_key_name(other.name) and are_named == 1):
            raise InputError(
                f"{file.path}: {ends[0].name!r}, {ends[1].name!r} and {other.name!r} could each be an end of the "
                "edges. "
                + file.options.advice("Name two, with --src_column and --dst_column.", "Name two `src` and `dst`.")
            )


def claim_named_id(file: TableFile) -> TableColumn | None:
    return file.claim("key", file.options.id_column, conventions.VERTEX_IDS, "--id_column")


def settle_id(file: TableFile, named: TableColumn | None) -> TableColumn:
    """The `named` column of ids, or else the likeliest. Call it once the other named columns are claimed."""
    key = named or _choose_id(file)
    for column in file.unclaimed:
        if file.is_saved_index(column):
            file.set_aside(column, "key")
    return _checked(file, key)


def _choose_id(file: TableFile) -> TableColumn:
    """A saved index is the id only where no other column looks like one, for a frame is often indexed by its ids."""
    free = _free_columns(file)
    own = [column for column in free if not file.is_saved_index(column)]
    likely = [column for column in own if column.plain_name in conventions.LIKELY_VERTEX_IDS]
    first = [column for column in own[:1] if is_key_name(column.name)]
    distinct = [column for column in first + likely if _has_no_repeats(file.sample(column))]
    key = _take_first(file, distinct or free, "--id_column")
    has_rivals = len(file.columns) > 2 or file.is_saved_index(key)
    if has_rivals and key not in likely and file is file.shards[0]:
        notice(
            f"{file.path}: the ids are taken from column {key.name!r}, chosen by place among {file.names}. "
            + file.options.advice("--id_column chooses another.", "If they are in another, name that `id`.")
        )
    return key


def _has_no_repeats(values: list[str]) -> bool:
    return len(set(values)) == len(values)


def _counts_rows(file: TableFile, column: TableColumn) -> bool:
    return file.is_saved_index(column) or column.plain_name in conventions.EDGE_IDS


def _is_after_two_others(file: TableFile, column: TableColumn) -> bool:
    before = file.columns[: file.columns.index(column)]
    return len([other for other in before if not _counts_rows(file, other)]) >= 2


def _free_columns(file: TableFile) -> list[TableColumn]:
    return [column for column in file.unclaimed if not file.has_given_role(column)]


def _take_first(file: TableFile, candidates: list[TableColumn], flag: str) -> TableColumn:
    for column in candidates:
        if column in file.unclaimed:
            return file.take(column, "key")
    raise InputError(f"{file.path} has no column left for {file.options.advice(flag, 'ids')}. It has {file.names}.")


def _checked(file: TableFile, column: TableColumn) -> TableColumn:
    if column.is_list or column.type.startswith(("STRUCT", "MAP")):
        raise InputError(
            f"{file.path}: column {column.name!r} is to hold ids, but holds lists or records. Save one id in each "
            f"row, or name another of {file.names}."
        )
    return column
