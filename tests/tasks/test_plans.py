"""Defaults and the neighbourhood, which are planned without TensorFlow."""

import numpy as np
import pytest
from ratings import import_ratings
from support import run_python, write_parquet
from untrained import plan_of

import tfcurva
from tfcurva.jobs.options import checked_options
from tfcurva.models import registry
from tfcurva.tasks import neighborhood


def test_every_task_is_planned_without_tensorflow(learnable_store, tmp_path):
    code = """
import sys, tfcurva
from tfcurva.jobs.options import checked_options
for store, options in [(1, {"model": "gcn"}), (1, {"labels": sys.argv[3]}), (2, {"links": 0}), (2, {"edge_labels": 0})]:
    graph = tfcurva.open_graph(sys.argv[store])
    task, settings = checked_options(graph, options)
    view = task.view(graph)
    plan = task.plan(view, settings, task.target(view))
    print(plan.model.model, task.schedule(view, settings, plan).epochs)
print("tensorflow" in sys.modules)
"""
    labels = write_parquet(tmp_path / "labels.parquet", id=range(100), label=np.arange(100) % 2)
    printed = run_python("-c", code, learnable_store, import_ratings(tmp_path), labels).stdout
    assert printed.splitlines() == ["gcn 400", "sage 400", "embedding 100", "relational 400", "False"]


@pytest.mark.parametrize("name", registry.MODELS)
def test_what_the_registry_says_of_a_model_is_what_its_class_says(name):
    layer = registry.model_class(name)
    assert (registry.uses_neighbors(name), registry.needs_degrees(name)) == (layer.uses_neighbors, layer.needs_degrees)


def test_a_table_gets_degrees_and_a_lone_vector_where_they_tell_its_labels(tmp_path):
    random = np.random.default_rng(0)
    edges, x = np.stack([random.zipf(1.2, 4000) % 500, random.integers(500, size=4000)]), random.normal(size=(500, 2))
    by_degree, by_chance = np.log1p(np.bincount(edges[0], minlength=500)) + 0.5, random.normal(size=500)
    nodes = write_parquet(tmp_path / "nodes.parquet", id=range(500), a=x[:, 0], b=x[:, 1], label=by_chance)
    tfcurva.import_graph(
        tmp_path / "table", nodes=nodes, edges=write_parquet(tmp_path / "e", src=edges[0], dst=edges[1])
    )
    for name, labels in {"told": by_degree, "untold": by_chance}.items():
        tfcurva.import_graph(tmp_path / name, arrays={"edge_index": edges, "feat": x, "label": labels})
    found = [plan_of(tmp_path / name).inputs.vertex_types[0].degree_relations for name in ("table", "told", "untold")]
    assert found == [["edge"], ["edge"], []]
    assert plan_of(tmp_path / "table", degrees=False).inputs.vertex_types[0].degree_relations == []


@pytest.mark.parametrize(("most_rows", "expected"), [(2000, [-1, -1]), (1900, [512, 768]), (120, [8, 12]), (5, [2, 3])])
def test_the_neighbourhood_is_capped_only_where_an_answer_would_read_too_much(
    tmp_path, monkeypatch, most_rows, expected
):
    """Each vertex has 20 neighbours, so fanouts of 8 and 12 reach about 8 + 4 + 8 * 12 others."""
    monkeypatch.setattr(neighborhood, "_MOST_ROWS_IN_MEMORY", most_rows)
    random = np.random.default_rng(0)
    edges = np.stack([np.repeat(np.arange(2000), 20), random.integers(2000, size=40_000)])
    tfcurva.import_graph(
        tmp_path, arrays={"edge_index": edges, "feat": np.ones((2000, 1)), "label": np.arange(2000) % 2}
    )
    model = plan_of(tmp_path, fanouts=[2, 3]).model
    assert neighborhood.with_neighborhood(tfcurva.open_graph(tmp_path), model).neighborhood == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"negatives": 3}, "--negatives goes with --links, but this run predicts labels on vertices"),
        ({"links": 0, "degrees": True}, "--degrees goes with .*--labels.*, but this run predicts links"),
        (
            {"links": 0, "as_of": "now"},
            "--as_of goes with --labels or the store's own labels on vertices, but .* predicts links",
        ),
        ({"edge_labels": 0, "task": "regression"}, "--task goes with --labels, but this run predicts labels on edges"),
        ({"model": "embedding"}, "--model=embedding goes with --links, but this run predicts labels on vertices"),
        ({"links": 0, "labels": "labels.csv"}, "Give only one of --links and --labels"),
    ],
)
def test_an_option_of_another_task_names_both(graph, options, message):
    with pytest.raises(tfcurva.InputError, match=message):
        checked_options(graph, options)
