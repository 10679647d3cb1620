"""Finds the text of the commonest values of columns that a store keeps only as hashes."""

import math
from collections.abc import Sequence

from tfcurva.columns.codec import without_zero_fraction
from tfcurva.columns.encodings import category_hashes
from tfcurva.prepare.database import Database

_MOST_NAMES = 16
_MOST_CHARACTERS = 60
_LEAST_ROWS, _MOST_ROWS, _MOST_SLOTS = 1_000, 50_000, 1_000_000  # Of a sample.


def is_sampled(count: int, slots: int) -> str:
    """A condition that picks a bounded number of `count` staged rows, each with so many `slots`.

    The first rows of a sorted table, or each tenth of a periodic one, would show only some of the values.
    """
    wanted = min(max(_MOST_SLOTS // slots, _LEAST_ROWS), _MOST_ROWS)
    return f"hash(rowid) % {math.ceil(count / wanted)} = 0" if count > wanted else "true"


def common_values(database: Database, rows: str, lists: Sequence[str]) -> list[dict[str, str]]:
    """For each expression that gives a list of texts, the commonest by their hashes, from the commonest down.

    A value that one row alone has may be an id or private, and is left out.
    """
    found = database.rows(f"""
        WITH cells AS (SELECT unnest([{", ".join(lists)}]) AS items, unnest(range({len(lists)})) AS place FROM {rows}),
            spelled AS (SELECT place, list_transform(items, lambda x: {without_zero_fraction("x")}) AS items
                FROM cells),
            listed AS (SELECT place, unnest(CASE WHEN len(items) > 1 THEN list_distinct(items) ELSE items END) AS item
                FROM spelled),
            counted AS (SELECT place, item, count(*) AS times FROM listed WHERE item IS NOT NULL
                GROUP BY ALL HAVING times > 1),
            ranked AS (SELECT *, row_number() OVER (PARTITION BY place ORDER BY times DESC, item) AS rank FROM counted)
        SELECT place, {category_hashes("[item]", 1)}[1], left(item, {_MOST_CHARACTERS})
        FROM ranked WHERE rank <= {_MOST_NAMES} ORDER BY place, rank""")
    names: list[dict[str, str]] = [{} for _ in lists]
    for place, stored, text in found:
        names[place][str(stored)] = text
    return names
