"""What the stores of earlier releases lack. Each step adds it to a manifest's JSON body, in memory only."""

from typing import Any

_Body = dict[str, Any]
_EARLIEST_UNIX_TIME = 10**14  # In microseconds, in 1973. A smaller number does not tell its unit.
_MICROSECONDS_PER_DAY = 86_400 * 10**6


def upgrade_store(body: _Body) -> None:
    """No step touches the list of files, so a store keeps its identity."""
    if "codec" in body:
        return
    imported = body["history"][0] if body["history"] else {}
    _add_ends_and_reverses(body, imported.get("undirected", False))
    _add_columns(body, imported.pop("columns", {}))
    _add_codecs(body, imported.pop("reading", {}))
    if rule := imported.pop("split_by_key", None):
        body["split"] = {"how": "key", **rule}


def _add_ends_and_reverses(body: _Body, is_undirected: bool) -> None:
    """The first release recorded no ends. A relation's offsets tell which types may be its sources."""
    for relation in body["edge_types"]:
        sources, first = [], 0
        for entry in body["vertex_types"]:
            if first - relation["num_sources"] < relation["first_source"] < first + entry["count"]:
                sources.append(entry["name"])
            first += entry["count"]
        relation.setdefault("source_types", sources)
        relation.setdefault("target_types", [entry["name"] for entry in body["vertex_types"]])
        if is_undirected:
            relation["reverse"] = relation["name"]


def _add_columns(body: _Body, names_by_type: dict[str, dict[str, list[str]]]) -> None:
    """The first release kept only the names in each feature. They are of use where each has one place."""
    for entry in (one for one in body["vertex_types"] if not one.get("columns")):
        entry["columns"] = [
            {"name": name, "role": "number", "field": feature, "start": place, "width": 1}
            for feature, names in names_by_type.get(entry["name"], {}).items()
            if len(names) == body["files"][entry["features"][feature]["values"]]["width"]
            for place, name in enumerate(names)
        ]


def _add_codecs(body: _Body, flags: _Body) -> None:
    """Earlier releases recorded the flags of the import, and nothing that it found in the values."""
    index_lists = flags.pop("index_lists", ())
    body["codec"] = flags
    for owner in body["vertex_types"] + body["edge_types"]:
        codecs = owner["codecs"] = {}
        columns = owner.get("columns", [])
        for column in columns:
            if found := _what_is_known_of(column, owner, body):
                codecs[column["name"].lower()] = found
        lists = [one["name"] for one in columns if one["name"] in index_lists or one.get("field") in index_lists]
        for name in lists + [name for name in index_lists if name in owner["features"]]:
            codecs[name.lower()] = {"separator": r",;|\s", "are_indices": True}


def _what_is_known_of(column: _Body, owner: _Body, body: _Body) -> _Body:
    role, label = column["role"], body.get("label", {})
    if role in ("time", "date"):
        times = owner.get("timeline", owner).get("time_range", [0])
        first = times[0] if role == "time" else column.get("low", 0) * _MICROSECONDS_PER_DAY
        return {"is_unknown": True} | ({"reaches_1970": True} if first < _EARLIEST_UNIX_TIME else {})
    if role == "label" and "label" in owner["features"] and label.get("task") == "multilabel" and "classes" in label:
        return {"separator": ",;|"}
    if role == "number" and column["width"] > 1:
        return {"separator": r",;|\s"}
    return {"is_unknown": True} if role == "list" else {}
