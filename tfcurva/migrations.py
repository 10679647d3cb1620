"""The one place that knows what earlier releases wrote. Each function brings a JSON body up to today's form."""

from typing import Any

RUN_VERSION = 3
Body = dict[str, Any]


def upgraded_run(body: Body) -> Body:
    """That of a run.json."""
    if "version" not in body:
        body = _run_of_version_2(body)
    return _run_of_version_3(body) if body["version"] == 2 else body


def upgraded_settings(settings: Body) -> Body:
    """Those of a checkpoint. Before runs of version 3, a task's options lay in a record of their own."""
    if "walk_length" in settings and "method" in settings:  # That of `embed`.
        return {"task_name": "rows alone", "reuse_samples": 1, "num_workers": 1, **settings}
    if "class_weights" not in settings:  # That of a trainer, or of today's `train`.
        return settings
    flat = {name: value for name, value in settings.items() if name not in ("edges", "labels", "class_weights")}
    task = _task_of(settings)
    return {**flat, "task_name": task.pop("name"), **task, "loss_weights": settings["class_weights"]}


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
