"""`Aggregate`: the user's one SQL expression. DuckDB parses it, and its tree shows that it reads only the events."""

import json
from collections.abc import Iterator
from typing import Any

from tfcurva.columns.sql import literal
from tfcurva.errors import InputError
from tfcurva.prepare.database import Database

Node = dict[str, Any]
_FORBIDDEN = {"SUBQUERY": "a subquery", "WINDOW": "a window", "STAR": "a * for columns", "PARAMETER": "a parameter"}
# What needs to know of a category only which values are the same.
_EQUALITIES = (
    *("COMPARE_EQUAL", "COMPARE_NOTEQUAL", "COMPARE_DISTINCT_FROM", "COMPARE_NOT_DISTINCT_FROM"),
    *("COMPARE_IN", "COMPARE_NOT_IN", "OPERATOR_IS_NULL", "OPERATOR_IS_NOT_NULL"),
)
_COUNTS, _PICKS = ("count", "approx_count_distinct"), ("mode", "arg_max", "arg_min", "max_by", "min_by")
_EXAMPLE = 'It takes one aggregate over the events, such as "count(*) = 0" or "sum(amount)".'


class Aggregate:
    """In it, a sum over no events is 0.

    Attributes:
        sql: The expression, as DuckDB writes its tree.
        column_names: Those that it reads, in lower case.
    """

    def __init__(self, database: Database, text: str) -> None:
        self._database, self._text = database, text
        tree, plain = self._parsed(text), self._parsed("1")
        select = tree["statements"][0]["node"]
        listed, select["select_list"] = select.get("select_list", []), plain["statements"][0]["node"]["select_list"]
        if len(listed) != 1 or self._written(tree) != self._written(plain):
            raise self.error("it is not one expression")
        self._root = listed[0] | {"alias": ""}
        nodes = [node for node, _ in _walk(self._root)]
        for node in (one for one in nodes if one["class"] in _FORBIDDEN):
            raise self.error(f"it has {_FORBIDDEN[node['class']]}")
        self.column_names = {node["column_names"][-1].lower() for node in nodes if node["class"] == "COLUMN_REF"}
        (or_zero,) = self._parsed("coalesce(1, 0)")["statements"][0]["node"]["select_list"]
        for node in (one for one in nodes if one.get("function_name") == "sum"):
            wrapped = or_zero | {"children": [dict(node), or_zero["children"][1]]}
            node.clear()
            node |= wrapped
        select["select_list"] = [self._root]
        self.sql = self._written(tree).removeprefix("SELECT ").removesuffix(" FROM events")

    def only_compares(self, name: str) -> bool:
        """Whether it needs no more of a column's values than which of them are the same, or equal a constant."""

        def is_plain(node: Node, parent: Node) -> bool:
            if parent.get("type") in _EQUALITIES:
                return all(one is node or _text_of(one) is not None for one in _children(parent))
            if parent is self._root and parent.get("function_name") in _PICKS:
                return node is _children(parent["arguments"])[0]
            return parent.get("function_name") in _COUNTS and any(node is one for one in _children(parent["arguments"]))

        return all(is_plain(*pair) for pair in _walk(self._root) if _is_column(pair[0], name))

    def compared_with(self, name: str) -> list[str]:
        parents = [one for node, one in _walk(self._root) if _is_column(node, name) and one.get("type") in _EQUALITIES]
        return [text for parent in parents for one in _children(parent) if (text := _text_of(one)) is not None]

    def error(self, cause: str) -> InputError:
        return InputError(f"--label is {self._text!r}, but {cause}. {_EXAMPLE}")

    def _parsed(self, text: str) -> Node:
        query = literal(f"SELECT {text}\nFROM events")
        tree = json.loads(self._database.value(f"SELECT json_serialize_sql({query})"))
        if tree["error"]:
            raise self.error(f"DuckDB cannot read it: {tree['error_message'].splitlines()[0].rstrip('.')}")
        if len(tree["statements"]) != 1:
            raise self.error("it has a second statement")
        return tree

    def _written(self, tree: Node) -> str:
        return self._database.value(f"SELECT json_deserialize_sql({literal(json.dumps(tree))})")


def _children(value: Any) -> list[Node]:
    """The expressions that lie directly within it."""
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return [
        one for part in parts for one in ([part] if isinstance(part, dict) and "class" in part else _children(part))
    ]


def _walk(node: Node, parent: Node | None = None) -> Iterator[tuple[Node, Node]]:
    yield node, parent or {}
    for child in _children(node):
        yield from _walk(child, node)


def _is_column(node: Node, name: str) -> bool:
    return node["class"] == "COLUMN_REF" and node["column_names"][-1].lower() == name.lower()


def _text_of(node: Node) -> str | None:
    is_given = node["class"] == "CONSTANT" and node["literal"]["kind"] in ("STRING", "INTEGER")
    return node["literal"]["text"] if is_given else None
