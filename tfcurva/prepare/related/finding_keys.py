"""Finds each table's key and references. Their names propose them, and their values decide."""

import collections
from collections.abc import Iterable

from tfcurva.columns.codec import is_missing_word
from tfcurva.notices import notice
from tfcurva.prepare.formats import names
from tfcurva.prepare.formats.table_column import TableColumn
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.options import is_rare
from tfcurva.prepare.related.schema import TableSchema
from tfcurva.prepare.related.survey import Match, Survey, Values
from tfcurva.prepare.tables.finding_times import earliest_time
from tfcurva.store.manifest import MAX_TYPES

_ALL_BUT_A_FEW, _NEARLY_ALL, _MOST = 0.98, 0.9, 0.5
_LONGEST_KEY, _VALUES_TRIED = 64, 200
# Among sparse integers, chance would make a column miss so many times as often as it may, and at least so many values.
_BEYOND_CHANCE, _LEAST_MISSES = 5, 10
_MANY_VALUES = 30
_LAYERS = ("dim", "fact", "tbl", "stg", "raw")  # What warehouses put before a table's name.
_EDIT = "A schema can say otherwise."


class KeyFinder:
    """Fills in the `schema`, whose tables have their times.

    Attributes:
        matches: By table and column, how each reference that was found meets its parent's keys.
    """

    def __init__(self, survey: Survey, tables: dict[str, list[TableFile]], schema: dict[str, TableSchema]) -> None:
        self._survey, self._tables, self._schema = survey, tables, schema
        self._columns = {name: [one.name for one in plain_columns(shards[0])] for name, shards in tables.items()}
        self._aliases = _aliases_of(tables)
        self._by_noun = collections.defaultdict(list)
        for name, aliases in self._aliases.items():
            for noun in {spelling for alias in aliases for spelling in names.spellings(alias)}:
                self._by_noun[noun].append(name)
        self._uses = collections.Counter(one for own in self._columns.values() for one in set(map(names.letters, own)))
        self._firsts = collections.Counter(names.letters(own[0]) for own in self._columns.values() if own)
        self.matches: dict[tuple[str, str], Match] = {}
        for name, shards in tables.items():
            schema[name].key = [shards[0].column_named(column).name for column in schema[name].key]
            survey.add(name, shards, list(dict.fromkeys([*self._candidates(name), *schema[name].references])))

    def find_keys(self, found: list[str]) -> None:
        for name in (one for one in found if not self._schema[one].key):
            self._schema[name].key = self._named_key(name)
        for name in (one for one in found if not self._schema[one].key):
            self._schema[name].key = self._unique_key(name)
        taken = {names.letters(column) for table in self._schema.values() for column in table.key}
        for name in (one for one in found if not self._schema[one].key):
            # A first column that others use, and that is no other table's key, is this one's though a few rows repeat.
            for column, values in self._surveyed(name, self._columns[name][:1]):
                is_used = self._uses[names.letters(column)] > 1 and names.letters(column) not in taken
                if is_used and self._may_be_own(name, column) and _nearly_unique(values):
                    self._schema[name].key = [column]
        self._keys = {
            name: self._survey.values[name][table.key[0]]
            for name, table in self._schema.items()
            if len(table.key) == 1 and not table.skip and table.key[0] in self._survey.values[name]
        }
        self._by_key = collections.defaultdict(list)
        for name in self._keys:
            self._by_key[names.letters(self._schema[name].key[0])].append(name)
        self._survey.set_keys(self._keys)

    def find_references(self, table: str) -> dict[str, str | list[str]]:
        """Those that its schema has already, and then any others."""
        self._survey_texts_that_may_be_keys(table)
        references = dict(self._schema[table].references)
        for column, parent in references.items():
            if parent in self._keys and (values := self._survey.values[table][column]).present:
                self.matches[table, column] = self._survey.matches(values, [self._keys[parent]]).get(parent, Match())
        taken = {part for listed in references for part in listed.split(",")}
        for column, values in self._surveyed(table, (one for one in self._columns[table] if one not in taken)):
            if not values.present:
                continue
            if parent := self._parents_by_kind(table, column) or self._parent_of(table, column, values):
                references[column] = parent
        return references

    def _parents_by_kind(self, table: str, column: str) -> list[str]:
        """As in Rails, `owner_type` may name the table that each `owner_id` refers to."""
        wanted, file = f"{names.letters(column).removesuffix('id')}type", self._tables[table][0]
        teller = next((one for one in self._columns[table] if names.letters(one) == wanted != "type"), None)
        if teller is None or not names.is_key_like(column):
            return []
        kinds = {
            kind
            for shard in self._tables[table]
            for kind in shard.values_in(file.column_named(teller), "value IS NOT NULL", MAX_TYPES)
        }
        parents = [name for name in self._keys if any(names.is_kind_of(kind, name) for kind in kinds)]
        is_of_one = any(noun in self._by_noun for noun in names.nouns(column))  # As `user_id` beside `user_type` is.
        if not parents or is_of_one:
            return []
        self._schema[table].told_by[column] = teller
        return parents

    def _candidates(self, table: str) -> list[str]:
        """The columns that may be keys, by their names or their place."""
        return [
            column
            for place, column in enumerate(self._columns[table])
            if place == 0
            or names.is_key_like(column)
            or names.suggests_own_table(column)
            or column in self._schema[table].key
            or any(noun in self._by_noun or noun in self._firsts for noun in names.nouns(column))
        ]

    def _surveyed(self, table: str, columns: Iterable[str]) -> list[tuple[str, Values]]:
        return [(column, values) for column in columns if (values := self._survey.values[table].get(column))]

    def _is_named_for(self, column: str, table: str) -> bool:
        return any(names.names_table(column, alias) for alias in self._aliases[table])

    def _may_be_own(self, table: str, column: str) -> bool:
        is_of_another = any(
            other != table and self._schema[other].key
            for noun in names.nouns(column)
            for other in self._by_noun.get(noun, ())
        )
        is_filled = self._survey.values[table][column].present >= _MOST * self._survey.rows[table]
        schema = self._schema[table]
        return is_filled and not is_of_another and column not in (*schema.time, *schema.references)

    def _named_key(self, table: str) -> list[str]:
        for column, values in self._surveyed(table, self._columns[table]):
            is_unique = values.distinct == values.present or (names.is_key_like(column) and _nearly_unique(values))
            is_filled = values.present >= _MOST * self._survey.rows[table]
            if is_filled and (names.letters(column) == "id" or (is_unique and self._is_named_for(column, table))):
                return [column]
        return []

    def _unique_key(self, table: str) -> list[str]:
        file = self._tables[table][0]
        for column, values in self._surveyed(table, self._columns[table][:1]):
            is_text = not file.is_numeric(file.column_named(column))
            has_rival = len(self._columns[table]) > 1 and names.is_key_like(self._columns[table][1])
            is_like_one = (
                names.is_key_like(column) or self._uses[names.letters(column)] > 1 or (is_text and not has_rival)
            )
            if is_like_one and values.distinct == values.present and self._may_be_own(table, column):
                return [column]
        return []

    def _survey_texts_that_may_be_keys(self, table: str) -> None:
        """As `origin` holds the codes of airports. The first rows tell which columns are worth a reading."""
        shards, samples = self._tables[table], {}
        if all(keys.low is not None for keys in self._keys.values()):
            return
        for column in plain_columns(shards[0]):
            if (
                column.type == "VARCHAR"
                and column.name not in self._survey.values[table]
                and not shards[0].is_numeric(column)
            ):
                texts = [text for text in shards[0].sample(column)[:_VALUES_TRIED] if not is_missing_word(text)]
                if texts and 1 < max(map(len, texts)) <= _LONGEST_KEY:
                    samples[column.name] = texts
        if columns := self._survey.mostly_keys(samples, _MOST):
            self._survey.add(table, shards, columns)

    def _parent_of(self, table: str, column: str, values: Values) -> str | list[str] | None:
        nouns, is_own_key = names.nouns(column), [column] == self._schema[table].key
        by_key = (name for noun in nouns if noun != "id" for name in self._by_key.get(noun, ()))
        named = [
            name
            for name in dict.fromkeys([*(one for noun in nouns for one in self._by_noun.get(noun, ())), *by_key])
            if name in self._keys
        ]
        is_sure = names.is_key_like(column) or names.suggests_own_table(column)
        if is_own_key:
            named = [name for name in named if self._extends(table, name)]
        elif not is_sure and values.low is not None:  # `flight` among flights is a number that they have.
            named = [name for name in named if name != table]
        if named:
            return self._parent_by_name(table, column, values, named, is_sure)
        if is_own_key or column in self._schema[table].time or (names.names_a_kind(column) and values.low is not None):
            return None
        return self._parent_by_values(table, column, values) if is_sure or values.low is None else None

    def _parent_by_name(self, table: str, column: str, values: Values, named: list[str], is_sure: bool) -> str | None:
        matches = self._survey.matches(values, [self._keys[name] for name in named])

        def fits(match: Match) -> bool:
            # A table may describe only some of the ids, as a survey does of the households.
            return max(match.rows, match.covered * is_sure) >= _MOST and (is_sure or match.reach > _MOST)

        fitting = [name for name in named if name in matches and fits(matches[name])]
        # Of tables with one key, the parent is the one that extends none of the others.
        for name in (one for one in fitting if one != table or len(fitting) == 1):
            if not any(self._extends(name, other) for other in fitting if self._same_key(name, other)):
                self.matches[table, column] = matches[name]
                return name
        if named[0] != table and is_sure:
            share = matches.get(named[0], Match()).rows
            notice(
                f"Column {column!r} of table {table} refers to no table, since only {share:.0%} of its values are keys "
                f"of {named[0]}. {_EDIT}"
            )
        return None

    def _same_key(self, table: str, other: str) -> bool:
        return names.letters(self._schema[table].key[0]) == names.letters(self._schema[other].key[0]) != "id"

    def _extends(self, table: str, other: str) -> bool:
        """Of two tables with one key, the parent is named after it, or else is the larger, or else the older."""

        def standing(name: str) -> tuple:
            earliest = earliest_time(self._tables[name][0], self._schema[name].time)
            return self._is_named_for(self._schema[name].key[0], name), self._keys[name].distinct, -earliest, name

        return not self._is_named_for(self._schema[table].key[0], table) and standing(table) < standing(other)

    def _parent_by_values(self, table: str, column: str, values: Values) -> str | list[str] | None:
        matches = self._survey.matches(values)
        shares = sum(one.rows for one in matches.values())
        # Texts that are keys of several tables, and never of two, are ids from one pool.
        is_pooled = len(matches) > 1 and shares >= _NEARLY_ALL and not self._survey.are_shared(values)
        if values.low is None and names.is_key_like(column) and is_pooled:
            notice(f"Column {column!r} of table {table} is taken to refer to {' or '.join(matches)}. {_EDIT}")
            return list(matches)
        matches = {name: one for name, one in matches.items() if one.rows >= _NEARLY_ALL}
        if table in matches and names.suggests_own_table(column):
            return table
        if values.low is None:
            holders = [name for name in matches if name != table or names.is_key_like(column)]
        elif names.is_key_like(column):
            holders = [name for name, match in matches.items() if _is_beyond_chance(values, match, self._keys[name])]
            holders = holders or _dense_holders(table, column, values, matches)
        else:
            return None
        said, implied = f"Column {column!r} of table {table} names no table", names.subject(column)
        if len(holders) == 1:
            notice(f"{said}, but is taken to refer to {holders[0]}, which has its values as keys. {_EDIT}")
            self.matches[table, column] = matches[holders[0]]
            return holders[0]
        if not names.is_key_like(column) or names.names_a_kind(column):
            return None
        if holders:
            notice(f"{said}, and its values fit {' and '.join(holders)}, so it refers to none. {_EDIT}")
        elif values.distinct < _NEARLY_ALL * values.present and implied and implied not in self._schema:
            notice(f"{said}, so its values become vertices of a type of their own, {implied}. {_EDIT}")
            return implied
        else:
            notice(f"{said} and hardly repeats, so it refers to none. {_EDIT}")
        return None


def plain_columns(file: TableFile) -> list[TableColumn]:
    """The columns that could hold keys or times. A saved index, or a column that was given a role, is passed over."""
    ignored = {column for column, role in file.given_roles().items() if role != "key"}
    columns = [column for column in file.columns if not (column.is_list or column.is_opaque or column in ignored)]
    return [column for column in columns if not file.is_saved_index(column)]


def _nearly_unique(values: Values) -> bool:
    """A few bad rows do not count against a key, so that they are reported."""
    return values.distinct >= _NEARLY_ALL * values.present or (
        values.distinct > 1 and is_rare(values.present - values.distinct, values.present)
    )


def _dense_holders(table: str, column: str, values: Values, matches: dict[str, Match]) -> list[str]:
    """Keys from 1 on hold any small integers. One table alone must fit them closely, and few need a name too."""
    holders = [
        name for name, one in matches.items() if name != table and one.distinct >= _ALL_BUT_A_FEW and one.reach > _MOST
    ]
    is_telling = values.distinct >= _MANY_VALUES or names.names_a_role(column)
    return holders if len(holders) != 1 or (is_telling and matches[holders[0]].reach >= _NEARLY_ALL) else []


def _is_beyond_chance(values: Values, match: Match, keys: Values) -> bool:
    misses_by_chance = keys.gaps * values.distinct
    return (
        misses_by_chance >= _LEAST_MISSES and _BEYOND_CHANCE * (1 - match.distinct) <= keys.gaps and match.reach > _MOST
    )


def _aliases_of(tables: Iterable[str]) -> dict[str, set[str]]:
    """Each table's name, and the same without a first or a last word that most tables share."""
    parts = {name: names.words(name) or [name] for name in tables}
    firsts, lasts = (collections.Counter(own[place] for own in parts.values()) for place in (0, -1))
    most, aliases = max(_MOST * len(parts), 1), {}
    for name, own in parts.items():
        start, stop = int(firsts[own[0]] > most or own[0] in _LAYERS), len(own) - (lasts[own[-1]] > most)
        aliases[name] = {name, "_".join(own[start:stop]) or name}
    return aliases
