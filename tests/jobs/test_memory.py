"""`memory` is shared rightly between batches and tables, and a refusal names an amount that works."""

import dataclasses
import re

import numpy as np
import pytest
import tensorflow as tf
from support import write_parquet

import tfcurva
from tfcurva.batching.inputs import Inputs, Table
from tfcurva.jobs.options import checked_options
from tfcurva.models.architecture import Architecture
from tfcurva.runs import table_budget
from tfcurva.runs.training import begin
from tfcurva.tasks.steps import compiled_model
from tfcurva.training.cluster import Cluster
from tfcurva.training.session import Session

LINKS = {"links": "buys", "hidden": 256, "batch_size": 512, "negatives": 512}


@pytest.fixture(scope="module")
def purchases(tmp_path_factory):
    """Its 20,000 items get a stored table."""
    folder, random = tmp_path_factory.mktemp("purchases"), np.random.default_rng(0)
    edges = write_parquet(
        folder / "e.parquet", src=random.integers(300, size=3000), dst=random.integers(999, size=3000)
    )
    items = write_parquet(folder / "n.parquet", id=range(20_000))
    tfcurva.import_graph(folder / "g", edges=f"user:buys:item={edges}", nodes=f"item={items}", with_reverse=True)
    return folder / "g"


def read_batches(store, memory, **options):
    """Reads a batch of each split, as `train` does, and returns the graph that they came from."""
    graph = tfcurva.open_graph(store, memory)
    task, settings = checked_options(graph, options)
    with Session(Cluster(), None) as session:
        _, fitting, *_ = begin(session, task, task.view(graph), settings)
    for split in ("train", "valid"):
        next(iter(fitting.batches(split)))
    return fitting.view


def named_amount(attempt, memory):
    with pytest.raises(tfcurva.InputError, match=f"`memory` is {memory}, but") as refusal:
        attempt(memory)
    return re.search(r"need (.+?)\. Raise", str(refusal.value))[1]


def test_tables_leave_the_batches_what_they_need(purchases):
    """The batches take more than 3 MiB, which is more than the half that is not the tables' usual share."""
    view = read_batches(purchases, "6 MiB", **LINKS)
    assert view.memory > 3 << 20 and 0 < view.spare_memory <= (6 << 20) - view.memory


@pytest.mark.parametrize("memory", ["64 KiB", "1 MiB"], ids=["for the index", "for the batches"])
def test_with_tables_the_amount_that_is_named_works(purchases, memory):
    read_batches(purchases, named_amount(lambda memory: read_batches(purchases, memory, **LINKS), memory), **LINKS)


def test_the_amount_covers_the_training_and_its_validation(learnable_store):
    read_batches(learnable_store, named_amount(lambda memory: read_batches(learnable_store, memory), "64 KiB"))


def test_the_amount_for_a_view_is_that_of_its_whole_graph(purchases):
    def attempt(memory):
        return next(iter(tfcurva.batches(tfcurva.split_edges(tfcurva.open_graph(purchases, memory), links="buys"))))

    attempt(named_amount(attempt, "64 KiB"))


def test_many_small_tables_do_not_all_become_variables(graph):
    inputs = Inputs([Table(f"type{number}", learned_rows=10_000) for number in range(60)], [])
    plan = table_budget.with_placed_rows(Architecture("sage", 2, [], inputs.to_config(), {}), graph, False)
    held = [table for table in Inputs.from_config(plan.inputs).vertex_types if not table.is_stored]
    assert 0 < sum(12 * 64 * table.learned_rows for table in held) <= 32 << 20


def test_many_relations_take_few_ops_in_a_training_step(purchases):
    """TensorFlow holds each op outside `memory`, and a folder of 60 tables has hundreds of relations."""
    graph, count = tfcurva.open_graph(purchases), 64
    task, settings = checked_options(graph, {"links": "buys", "model": "relational", "fanouts": [2], "hidden": 4})
    view = task.view(graph)
    plan = task.plan(view, settings, task.target(view))
    inputs = dataclasses.replace(plan.inputs, relations=[Table(f"relation{number}") for number in range(count)])
    statistics = {**plan.model.statistics, "relations": plan.model.statistics["relations"][:1] * count}
    wider = dataclasses.replace(plan.model, inputs=inputs.to_config(), statistics=statistics)
    model = compiled_model(dataclasses.replace(plan, model=wider), 0.1)
    model.optimizer.build(model.trainable_weights)
    step = tf.function(model.train_step, autograph=False)
    assert (
        len(step.get_concrete_function(tfcurva.batches(view, fanouts=[2]).element_spec).graph.get_operations())
        < 35 * count
    )
