"""What `info` returns, as the text that `tfcurva import` and `tfcurva info` show."""

import itertools
from collections.abc import Iterator
from typing import Any

import numpy as np

from tfcurva.store.schema import short_name

# The entries of `info` that `summary_lines` shows. The others are plain enough to be printed as they are.
SUMMARISED = ("columns", "column_details", "class_balance", "degrees", "labelled", "labelled_without_neighbor")
_MOST_COLUMNS_OF_A_ROLE = 20
_MOST_CLASSES, _MOST_TYPES, _MOST_IN_BRIEF = 10, 12, 4


def summary_lines(info: dict[str, Any]) -> Iterator[str]:
    for table, columns in info["column_details"].items():
        yield f"columns of {table}:"
        yield from _column_lines(columns)
    yield from _class_lines(info)
    for name, degrees in info["degrees"].items():
        yield (
            f"degrees of {name}: {degrees['min']:,} to {degrees['max']:,}, mean {degrees['mean']:.1f}; "
            f"{degrees['no_neighbor']:,} with no neighbour"
        )
    if info["labelled"]:
        yield f"labelled vertices: {info['labelled']:,}; {info['labelled_without_neighbor']:,} with no neighbour"


def brief_lines(info: dict[str, Any]) -> Iterator[str]:
    """A line or two for each table."""
    if "schema" in info:
        edges = {short_name(name): count for name, count in info["edge_types"].items()}
        yield from schema_lines(info["schema"], edges | info["vertex_types"])
    for kind in ("vertex_types", "edge_types") if "schema" not in info else ():
        for name, count in itertools.islice(info[kind].items(), _MOST_TYPES):
            roles = info["columns"].get(
                f"{name} edges" if kind == "edge_types" and name in info["vertex_types"] else name
            )
            yield f"{name}: {count:,} {'edges' if kind == 'edge_types' else 'vertices'}{_roles_in_brief(roles or {})}"
        if len(info[kind]) > _MOST_TYPES:
            yield f"... and {len(info[kind]) - _MOST_TYPES} more"
    bounds = sorted(time for span in info.get("times", {}).values() for time in span.split(" to "))
    if bounds:
        yield f"times: {bounds[0]} to {bounds[-1]}"
    yield from _class_lines(info)
    if info["splits"]:
        yield f"splits: {', '.join(f'{name} {size:,}' for name, size in info['splits'].items())}"
    if lonely := info["labelled_without_neighbor"]:
        yield f"labelled vertices: {info['labelled']:,}; {lonely:,} with no neighbour"


def _roles_in_brief(roles: dict[str, str]) -> str:
    by_role: dict[str, list[str]] = {}
    for name, role in roles.items():
        by_role.setdefault(role, []).append(name)
    return "".join(
        f"; {role} {', '.join(names[:_MOST_IN_BRIEF])}"
        + f" and {len(names) - _MOST_IN_BRIEF:,} more" * (len(names) > _MOST_IN_BRIEF)
        for role, names in by_role.items()
    )


def _class_lines(info: dict[str, Any]) -> Iterator[str]:
    if balance := info["class_balance"]:
        largest = sorted(balance, key=balance.get, reverse=True)[:_MOST_CLASSES]
        shown = [f"{name} {balance[name]:,} ({balance[name] / info['labelled']:.1%})" for name in largest]
        if len(balance) > len(largest):
            shown.append(f"... ({len(balance):,} in all)")
        yield f"classes: {', '.join(shown)}"


def schema_lines(schema: dict[str, dict[str, Any]], rows: dict[str, int] | None = None) -> Iterator[str]:
    for name, table in schema.items():
        key = f"key {', '.join(table['key'])}" if "key" in table else "numbered by row"
        count = f"{rows[name]:,} " if rows and name in rows else ""
        facts = ["left out" if "skip" in table else f"{count}edges" if "edges" in table else f"{count}vertices, {key}"]
        for entry, title in (("time", "time"), ("time_from", "time from")):
            facts += [f"{title} {', '.join(table[entry])}"] if entry in table else []
        yield f"table {name}: {'; '.join(facts)}"
        references = table.get("references", {}).items()
        if listed := [f"{one} -> {to if isinstance(to, str) else ' or '.join(to)}" for one, to in references]:
            yield f"  {', '.join(listed)}"


def rounding_lines(rounding: dict[str, Any]) -> Iterator[str]:
    for name, cost in rounding.items():
        yield (
            f"{name} in 8 bits: {cost['narrow_columns']:,} columns, with an error of {cost['mean_error']:.2%} of their "
            f"spread on average and {cost['largest_error']:.2%} at most; {cost['clipped']:,} outliers clipped"
        )
        if wide := cost["wide_columns"]:
            shown = ", ".join(wide[:_MOST_COLUMNS_OF_A_ROLE]) + ", ..." * (len(wide) > _MOST_COLUMNS_OF_A_ROLE)
            yield f"  {len(wide):,} more would lose too much, and stay float32: {shown}"


def _column_lines(columns: list[dict[str, Any]]) -> Iterator[str]:
    rows = []
    counts: dict[str, int] = {}
    for column in columns:
        role = column["role"]
        counts[role] = counts.get(role, 0) + 1
        if counts[role] <= _MOST_COLUMNS_OF_A_ROLE:
            share = f"{100 * column['missing']:.3g}% missing" if column["missing"] else ""
            rows.append((column["name"], role, _values_of(column), share))
    widths = [max(len(row[place]) for row in rows) for place in range(len(rows[0]))]
    for row in rows:
        yield "  " + "  ".join(map(str.ljust, row, widths)).rstrip()
    for role, count in counts.items():
        if count > _MOST_COLUMNS_OF_A_ROLE:
            yield f"  ... and {count - _MOST_COLUMNS_OF_A_ROLE:,} more with the role {role}; --json lists them all"


def _values_of(column: dict[str, Any]) -> str:
    facts = []
    if column["role"] == "number" and column["width"] > 1:
        facts.append(f"{column['width']:,} wide")
    if column["low"] is not None:
        show = _as_date if column["role"] == "date" else "{:,.7g}".format
        facts.append(f"{show(column['low'])} to {show(column['high'])}")
    if column["distinct"] is not None:
        facts.append(f"{column['distinct']:,} value" + "s" * (column["distinct"] != 1))
    return ", ".join(facts)


def _as_date(days: float) -> str:
    return str(np.datetime64(int(np.floor(days)), "D"))
