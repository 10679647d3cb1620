"""What cannot heed times refuses wherever it would show the future or a held-out edge, and works elsewhere."""

import numpy as np
import pytest
import tensorflow as tf
from support import write_parquet

import tfcurva
from tfcurva import ops

DAYS = np.datetime64("2025-01-01") + np.arange(40)
TREES = ([[0]], [2])
AROUND_SEEDS = {
    "neighbours": lambda graph: ops.sample_neighbors([0], [0], 2, graph=graph),
    "heaviest": lambda graph: ops.get_topk_neighbors([0], [0], 2, graph=graph),
    "all neighbours": lambda graph: ops.get_full_neighbors([0], [0], graph=graph),
    "transform": lambda graph: tfcurva.MultiHopNeighborTransform(*TREES, graph=graph).transform([0]),
    "pipeline": lambda graph: tfcurva.dataset_pipeline(
        tfcurva.VertexDataset, tfcurva.MultiHopNeighborTransform(*TREES, graph=graph).transform, batch_size=2
    ),
}
LEARNING_EDGES = {
    "walks": lambda graph: ops.sample_seq_by_random_walk([0], [[0]], 1, graph=graph),
    "neighbour pairs": lambda graph: tfcurva.NeighborNegTransform([], [0], 2, graph=graph).transform([0]),
    "trees": lambda graph: tfcurva.MultiHopFeatureNegTransform(*TREES, [], 2, False, "feature", graph=graph).transform(
        [0]
    ),
}
OF_EDGES = {
    "source": lambda graph: tfcurva.EdgeDataset([0], 2, graph=graph),
    "draws": lambda graph: ops.sample_edges([0], 2, graph=graph),
    "features": lambda graph: ops.get_pod_feature([[0], [1], [0]], ["feature"], [1], [tf.float32], graph=graph),
    "curvature": tfcurva.curvature,
}
USES = AROUND_SEEDS | LEARNING_EDGES | OF_EDGES


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    """On each of 40 days, one of 4 vertices gets an edge to the next vertex."""
    folder, values = tmp_path_factory.mktemp("timed"), np.arange(41) + 0.5
    edges = write_parquet(folder / "e.parquet", src=np.arange(40) % 4, dst=range(1, 41), time=DAYS, y=values[1:])
    born, labels = {"born": [DAYS[0].item()] * 41}, {"label": np.arange(41) % 2}
    for name, columns in {"timed edges": labels, "timed vertices": born, "timed labels": born | labels}.items():
        nodes = write_parquet(folder / f"{name}.parquet", id=range(41), x=values, **columns)
        times = {"time_column": "time", "vertex_time_column": "born" if "born" in columns else None}
        tfcurva.import_graph(folder / name, nodes=nodes, edges=edges, **times)
    return folder


def refused(graph):
    found = set()
    for name, use in USES.items():
        try:
            use(graph)
        except tfcurva.InputError as error:
            assert "cannot heed times" in str(error)
            found.add(name)
    return found


@pytest.mark.parametrize(
    ("store", "expected"),
    [("timed edges", {}), ("timed vertices", AROUND_SEEDS), ("timed labels", AROUND_SEEDS | LEARNING_EDGES)],
)
def test_seeds_with_times_are_refused_unless_told_to_ignore_them(stores, store, expected):
    assert refused(tfcurva.open_graph(stores / store)) == set(expected)
    assert not refused(tfcurva.start_service(stores / store, ignore_times=True))
    assert ops.get_full_neighbors([0], [0])[0].numpy().tolist() == list(range(1, 41, 4))


def test_a_refusal_within_a_pipelines_function_is_an_input_error_too(stores):
    walks = tfcurva.RandomWalkNegTransform([], [0], 1, 1, walk_length=2, graph=stores / "timed labels")
    with pytest.raises(tfcurva.InputError, match="cannot heed times"):
        tfcurva.dataset_pipeline(tfcurva.VertexDataset, walks.transform, batch_size=2)


def test_rows_of_labels_with_times_are_such_seeds(stores, tmp_path):
    labels = write_parquet(tmp_path / "l.parquet", id=np.arange(40) % 4, time=DAYS + 1, label=np.arange(40) % 2)
    assert refused(tfcurva.with_labels(stores / "timed edges", labels, horizon=0)) == {*AROUND_SEEDS, *LEARNING_EDGES}


def test_held_out_edges_reach_nothing_even_where_times_are_ignored(stores):
    graph = tfcurva.open_graph(stores / "timed edges", ignore_times=True)
    assert refused(tfcurva.split_edges(graph, links="all")) == set(USES)
    latest = tfcurva.split_edges(graph, links="all", split="latest")
    ((_, targets, _),) = tfcurva.EdgeDataset([0], 99, graph=latest, repeat=False)
    assert not refused(latest) and sorted(targets.numpy()[0]) == list(range(1, 33))


def test_embed_takes_any_store_but_no_held_out_edge(stores, tmp_path):
    settings = {"dim": 2, "epochs": 1, "walk_length": 2, "progress": False}
    assert tfcurva.embed(stores / "timed labels", tmp_path / "rows.npy", **settings)["vertices"] == 41
    with pytest.raises(tfcurva.InputError, match="held-out"):
        tfcurva.embed(tfcurva.split_edges(stores / "timed edges", links="all"), tmp_path / "other.npy", **settings)


def test_rewire_refuses_times_and_records_that_it_was_told_to_drop_them(stores, tmp_path):
    with pytest.raises(tfcurva.InputError, match="--ignore_times"):
        tfcurva.rewire(stores / "timed edges", tmp_path / "out")
    tfcurva.rewire(stores / "timed edges", tmp_path / "out", loops=1, ignore_times=True)
    manifest = tfcurva.open_graph(tmp_path / "out").manifest
    assert manifest.time_range is None and any("keeps no times" in text for text in manifest.notices)
