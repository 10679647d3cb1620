"""Pieces of SQL, and a small database that applies a codec's SQL to values that come from no file."""

import functools
import json
import threading
from collections.abc import Iterable
from typing import Any

VALUE = "nullif(trim(raw), '')"  # What an expression for `evaluate` calls each text.
_lock = threading.Lock()
_statements: dict[str, str] = {}


def literal(text: object) -> str:
    """`text` as an SQL string, whatever it holds."""
    return "'" + str(text).replace("'", "''") + "'"


def is_among(text: str, words: Iterable[str]) -> str:
    listed = ", ".join(map(literal, words))
    return f"{text} IN ({listed})" if listed else "false"


def as_number(text: str, kind: str = "DOUBLE") -> str:
    """NULL if it is none. A plain cast would take the name `1_12` for 112."""
    return f"CASE WHEN NOT contains({text}, '_') THEN TRY_CAST({text} AS {kind}) END"


@functools.lru_cache(maxsize=1024)
def evaluate(expression: str, texts: tuple[str, ...]) -> list[Any]:
    """The expression's result for each text. It is planned once, since planning takes far longer than a few values."""
    with _lock:
        if expression not in _statements:
            name, values = f"read{len(_statements)}", "from_json($1::VARCHAR, '[\"VARCHAR\"]')"
            _connection().execute(f"PREPARE {name} AS SELECT list_transform({values}, lambda raw: {expression})")
            _statements[expression] = name
        return _connection().execute(f"EXECUTE {_statements[expression]}({literal(json.dumps(texts))})").fetchone()[0]


@functools.cache
def _connection() -> Any:
    import duckdb  # It takes 30 MiB, which most training can do without.

    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False}).execute("SET TimeZone = 'UTC'")


def is_plain_integer(text: str) -> str:
    """Whether the text is an integer in its plain form, as `7` is and `007` is not."""
    return f"coalesce(TRY_CAST({text} AS BIGINT)::VARCHAR = {text}, false)"
