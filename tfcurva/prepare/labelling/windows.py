"""Stages the events in DuckDB, chooses the cut-offs, and evaluates the aggregate in the window after each."""

import contextlib
from collections.abc import Iterator, Sequence

import duckdb
import numpy as np
import pyarrow as pa

from tfcurva.columns.codec import Codec
from tfcurva.columns.encodings import category_hashes
from tfcurva.columns.sql import literal
from tfcurva.errors import InputError
from tfcurva.notices import notice
from tfcurva.prepare.database import Database, identifier, is_disk_fault
from tfcurva.prepare.labelling.aggregate import Aggregate
from tfcurva.prepare.labelling.events import OWNER, TIME, Events, links_to
from tfcurva.prepare.labelling.question import Question
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import NO_TIME
from tfcurva.store.splits import END_OF_TIME
from tfcurva.store.timelines import times_of_vertices
from tfcurva.store.times import DAY, as_text, known_from, span_in_words

MOST_CUT_OFFS = 10_000
_OWNER, _TIME = identifier(OWNER), identifier(TIME)
_UNNAMED = "\x1f"  # Starts what stands in for a category whose text the store lacks.
_WHOLE_NUMBERS = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT")
_LEAST_FOR_OUTLIERS = 100


class Windows:
    """The database can touch no file once this is made."""

    def __init__(self, database: Database, graph: Graph, events: Events, question: Question) -> None:
        self._database, self._events, self._question = database, events, question
        self._aggregate = aggregate = Aggregate(database, question.label)
        names = [name for name in events.columns if name.lower() in aggregate.column_names]
        self._stage(names)
        arrivals = pa.table({OWNER: np.arange(len(firsts := _first_times(graph, question, events))), TIME: firsts})
        database.connection.register("arrivals", arrivals)
        database.run("SET enable_external_access = false; SET lock_configuration = true")
        with self._naming_errors():
            if len(database.rows(f"SELECT {aggregate.sql} FROM events WHERE false LIMIT 2")) != 1:
                raise aggregate.error("it gives no single value for an id")
            kind = database.rows(f"DESCRIBE SELECT {aggregate.sql} FROM events")[0][1]
        is_number = kind.startswith(("DOUBLE", "FLOAT", "DECIMAL")) and not kind.endswith("]")
        is_whole = kind.removeprefix("U") in ("BOOLEAN", *_WHOLE_NUMBERS)
        if not (is_number or is_whole or kind == "VARCHAR"):
            raise aggregate.error(f"it gives a {kind}, and a label is a number, a text, or true or false")
        self._type = "DOUBLE" if is_number else "BIGINT" if is_whole else kind

    def cut_offs(self, every: int, given: Sequence[int]) -> list[int]:
        """Those whose whole window the events cover. Unless they are given, they go back from the last such."""
        name, horizon = self._question.events, self._question.horizon
        first, end = self._covered()
        if given:
            for time in (one for one in given if one + horizon > end):
                notice(f"The window from {as_text(time)} is left out, since {name} ends at {as_text(end)}, within it.")
            times: Sequence[int] = sorted({one for one in given if one + horizon <= end})
        else:
            last = (end - horizon) // DAY * DAY if every % DAY == 0 else end - horizon
            times = range(last, first, -every)[::-1]
        if len(times) > MOST_CUT_OFFS:
            raise InputError(f"That makes {len(times):,} cut-offs, and the limit is {MOST_CUT_OFFS:,}. Raise --every.")
        if not times:
            raise InputError(
                f"{name} runs from {as_text(first)} to {as_text(end)}, so no cut-off has a past and a whole window of "
                f"{span_in_words(horizon)} after it. Shorten --horizon."
            )
        return list(times)

    def labels(self, time: int) -> Iterator[pa.RecordBatch]:
        """For each vertex that is asked about then, its row within its type and its label, which may be NULL."""
        question, label = self._question, f"({self._aggregate.sql})::{self._type}"
        asked = f"SELECT {_OWNER} FROM arrivals WHERE {_TIME} < {time}"
        if question.active:
            asked += f" AND {_OWNER} IN (SELECT {_OWNER} FROM {_between(time - question.active, time)})"
        with self._naming_errors():
            for batch in self._database.batches(f"""
                SELECT asked.{_OWNER}, CASE WHEN found.{_OWNER} IS NULL THEN of_none ELSE found.label END
                FROM ({asked}) AS asked CROSS JOIN (SELECT {label} AS of_none FROM events WHERE false)
                LEFT JOIN (SELECT {_OWNER}, {label} AS label FROM {_between(time, time + question.horizon)} GROUP BY 1)
                    AS found USING ({_OWNER}) ORDER BY 1"""):
                if self._type == "VARCHAR" and any(_UNNAMED in (one or "") for one in batch[1].unique().to_pylist()):
                    raise self._aggregate.error("it gives a category that is too rare for the store to keep its text")
                yield batch

    def _stage(self, names: list[str]) -> None:
        database, events = self._database, self._events
        for name in names:
            events.check(name)
        for place, batch in enumerate(events.batches(names)):
            database.connection.register("chunk", batch)
            database.run(f"{'INSERT INTO stored' if place else 'CREATE TABLE stored AS'} FROM chunk")
        if not database.first("FROM duckdb_tables() WHERE table_name = 'stored'"):
            raise InputError(f"No row of {events.link.name} has both a time and a {events.link.via}.")
        kinds = {name: kind for name, kind, *_ in database.rows("DESCRIBE stored")}
        selected = [_OWNER, _TIME]
        for name, column in zip(names, map(identifier, names), strict=True):
            # By way of its shortest text, a stored float is again the number that the file had.
            number = f"{column}::VARCHAR::DOUBLE" if kinds[name] == "FLOAT" else column
            selected.append(f"{self._as_text(name) if events.is_hashed(name) else number} AS {column}")
        database.run(f"CREATE TABLE events AS SELECT {', '.join(selected)} FROM stored ORDER BY {_TIME}")
        database.run("DROP TABLE stored")

    def _as_text(self, name: str) -> str:
        """A category is stored as a hash. The store names the commonest, and the aggregate any that it asks for."""
        database, column, events = self._database, identifier(name), self._events
        texts = {int(stored): text for stored, text in (events.columns[name].names or {}).items()}
        for text in self._aggregate.compared_with(name):
            words = Codec(plain_spaces=True).words(f"trim({literal(text)})")
            stored = database.value(f"SELECT {category_hashes(f'[{words}]', 1)}[1]")
            texts[stored] = text
            if not database.first(f"FROM stored WHERE {column} = {stored}"):
                notice(f"No row of {events.link.name} has {text!r} in the column {name!r}. Check its spelling.")
        has_others = database.first(f"FROM stored WHERE {column} NOT IN ({', '.join(map(str, [0, *texts]))})")
        if has_others and not self._aggregate.only_compares(name):
            raise self._aggregate.error(
                f"the store keeps the text of only the commonest values of {name!r}, so that can only be counted, or "
                "be compared with whole values by =, <> or IN"
            )
        cases = " ".join(f"WHEN {stored} THEN {literal(text)}" for stored, text in (texts or {0: ""}).items())
        return f"CASE {column} {cases} ELSE '{_UNNAMED}' || {column} END"

    def _covered(self) -> tuple[int, int]:
        """From the first event to just after the last. A few stray dates far beyond all others cover nothing."""
        ((count, low, high),) = self._database.rows(
            f"SELECT count(*), quantile_disc({_TIME}, 0.01), quantile_disc({_TIME}, 0.99) FROM events"
        )
        reach = high - low if count >= _LEAST_FOR_OUTLIERS and high > low else END_OF_TIME // 2
        ((kept, first, last),) = self._database.rows(
            f"SELECT count(*), min({_TIME}), max({_TIME}) FROM {_between(low - reach, high + reach + 1)}"
        )
        if kept < count:
            notice(
                f"{count - kept} rows of {self._question.events} lie far from all others, so the data is taken to run "
                f"from {as_text(first)} to {as_text(last)}."
            )
        return first, int(known_from(np.array([last]), self._events.table.period)[0]) + 1

    @contextlib.contextmanager
    def _naming_errors(self) -> Iterator[None]:
        try:
            yield
        except (duckdb.Error, pa.ArrowException, OSError) as error:
            if isinstance(error, (duckdb.OutOfMemoryException, duckdb.InterruptException)) or is_disk_fault(error):
                raise
            cause, columns = str(error).splitlines()[0].partition("Error: ")[2], ", ".join(self._events.columns)
            raise self._aggregate.error(f"{cause.rstrip('.!')}. The columns of the events are: {columns}") from None


def _between(start: int, end: int) -> str:
    return f"(FROM events WHERE {_TIME} >= {start} AND {_TIME} < {end}) AS events"


def _first_times(graph: Graph, question: Question, events: Events) -> np.ndarray:
    """When each vertex came to be. One without a time of its own begins with its first event.

    Larger tables of events count too, so that a question about returns is asked of all who have ordered.
    """
    (number,) = graph.schema.vertex_type_numbers(question.vertex_type)
    own = graph.manifest.positions[number]
    times = times_of_vertices(graph.files, graph.manifest, np.arange(own.start, own.stop))
    firsts = np.full(len(own), END_OF_TIME)
    sizes = {link: graph.schema.relations[link.relation].count for link in links_to(graph, question.vertex_type)}
    counted = [link for link in sizes if link.name == events.link.name or sizes[link] > sizes[events.link]]
    for link in counted if (times == NO_TIME).any() else ():
        for batch in Events(graph, question.vertex_type, link).batches():
            np.minimum.at(firsts, batch[OWNER].to_numpy(), batch[TIME].to_numpy())
    return np.where(times == NO_TIME, firsts, times)
