"""The one place that knows what earlier releases wrote. It upgrades that in memory, and changes no file."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

RUN_VERSION = 3
TRAINED_KEYS_FILE = "trained_keys.parquet"
Body = dict[str, Any]
_EARLIEST_UNIX_TIME = 10**14  # In microseconds, in 1973. A smaller number does not tell its unit.
_MICROSECONDS_PER_DAY = 86_400 * 10**6


def upgrade_store(body: Body) -> None:
    """Changes a manifest in place. No step touches the list of files, so a store keeps its identity."""
    if "codec" in body:
        return
    imported = body["history"][0] if body["history"] else {}
    _add_ends_and_reverses(body, imported.get("undirected", False))
    _add_columns(body, imported.pop("columns", {}))
    _add_codecs(body, imported.pop("reading", {}))
    if rule := imported.pop("split_by_key", None):
        body["split"] = {"how": "key", **rule}


def upgraded_run(body: Body) -> Body:
    """That of a run.json."""
    if "version" not in body:
        body = _run_of_version_2(body)
    if body["version"] == 2:
        body = _run_of_version_3(body)
    if body["task"]["name"] == "labels in a file":  # Its splits had no gaps, and rows without a time were seeds now.
        body = {**body, "task": {"horizon": 0, "as_of": "now", **body["task"]}}
    return body


def upgraded_settings(settings: Body) -> Body:
    """Those of a checkpoint. Before runs of version 3, a task's options lay in a record of their own."""
    if "walk_length" in settings and "method" in settings:  # That of `embed`.
        return {"task_name": "rows alone", "reuse_samples": 1, "num_workers": 1, **settings}
    if "class_weights" not in settings:  # That of a trainer, or of today's `train`.
        return settings
    flat = {name: value for name, value in settings.items() if name not in ("edges", "labels", "class_weights")}
    task = _task_of(settings)
    return {**flat, "task_name": task.pop("name"), **task, "loss_weights": settings["class_weights"]}


def trained_keys(folder: Path) -> Callable[[], Iterator[tuple[str, Any]]] | None:
    """What gives chunks of a type's name and its keys, if the run listed its training vertices as it once did."""
    import pyarrow.parquet  # Slow to import.

    def chunks() -> Iterator[tuple[str, Any]]:
        with (folder / TRAINED_KEYS_FILE).open("rb") as stream:
            file = pyarrow.parquet.ParquetFile(stream)
            for group in filter(len, map(file.read_row_group, range(file.num_row_groups))):
                yield group["type"][0].as_py(), group["text" if group["number"].null_count else "number"].to_numpy()

    return chunks if (folder / TRAINED_KEYS_FILE).is_file() else None


def _run_of_version_2(body: Body) -> Body:
    """Version 1 had one model: GraphSAGE on whole, unscaled features of all types alike, from uniform draws."""
    widths, model = body["features"], dict(body["model"])
    numbers = [{"name": name, "role": "number", "field": name, "width": width} for name, width in widths.items()]
    inputs = {
        "vertex_types": [{"name": "", "numbers": numbers, "categories": []}],
        "relations": [{"name": "", "numbers": [], "categories": []}],
        "by_weight": False,
    }
    unscaled = {"centre": [0.0] * sum(widths.values()), "scale": [1.0] * sum(widths.values())}
    statistics = {"vertex_types": [{"numbers": unscaled, "degrees": {}}], "relations": [{"numbers": {}, "degrees": {}}]}
    model |= {"model": "sage", "options": {"aggregator": model.pop("aggregator")}}
    return {**body, "model": {**model, "inputs": inputs, "statistics": statistics}, "version": 2}


def _run_of_version_3(body: Body) -> Body:
    """Version 2 told its task by which fields it had. Its model gets the default neighbourhood, as `predict` took."""
    label, edges = body["label"], body.get("edges")
    target = {
        "kind": label["task"],
        "width": label["width"],
        "classes": label["classes"],
        "main_score": body["main_score"],
        "loss_weights": body.get("loss_weights"),
        "smoothing": body.get("label_smoothing", 0.2),
        "threshold": body.get("threshold", 0.0),
    }
    task = {**_task_of(body), "k": body.get("k")}
    most_batches = body["most_pair_batches"] if edges else None
    how, _, shares = edges["split"].partition(":") if edges else ("", "", "")
    if how == "random":
        body = {**body, "split": {"how": how, "shares": list(map(float, shares.split(",")))}}
    return {**body, "task": task, "target": target, "most_batches": most_batches, "version": 3}


def _task_of(body: Body) -> Body:
    if edges := body.get("edges"):
        if not edges["of_labels"]:
            return {"name": "links", "links": edges["relations"], "split_edges": edges["split"]}
        options = {
            "edge_labels": edges["relations"],
            "split_edges": edges["split"],
            "own_columns": edges["own_columns"],
        }
        return {"name": "labels on edges", **options}
    if labels := body.get("labels"):
        options = {name: labels[name] for name in ("vertex_type", "task", "date_format")}
        return {"name": "labels in a file", "labels": labels["file"], "visible_until": labels["until"], **options}
    return {"name": "labels on vertices", "as_of": body.get("as_of")}


def _add_ends_and_reverses(body: Body, is_undirected: bool) -> None:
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


def _add_columns(body: Body, names_by_type: dict[str, dict[str, list[str]]]) -> None:
    """The first release kept only the names in each feature. They are of use where each has one place."""
    for entry in (one for one in body["vertex_types"] if not one.get("columns")):
        entry["columns"] = [
            {"name": name, "role": "number", "field": feature, "start": place, "width": 1}
            for feature, names in names_by_type.get(entry["name"], {}).items()
            if len(names) == body["files"][entry["features"][feature]["values"]]["width"]
            for place, name in enumerate(names)
        ]


def _add_codecs(body: Body, flags: Body) -> None:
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


def _what_is_known_of(column: Body, owner: Body, body: Body) -> Body:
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
