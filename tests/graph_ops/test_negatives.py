import collections

import numpy as np
import pytest
import tensorflow as tf
from support import assert_drawn_from, to_numpy, write_text

import tfcurva
import tfcurva.tf as gt


def test_an_edge_dataset_gives_each_edge_once_and_workers_share_them(typed):
    seen = collections.Counter()
    for task in range(2):
        for batch in to_numpy(gt.EdgeDataset([], 32, repeat=False, num_workers=2, task_id=task)):
            seen.update(zip(*(part[0].tolist() for part in batch), strict=True))
    assert seen == collections.Counter(edge[:3] for edge in typed.edges)


def test_an_endless_edge_dataset_draws_by_weight_and_feeds_negatives(typed):
    transform = gt.EdgeNegTransform([0, 1], 3).transform
    batch = next(iter(gt.dataset_pipeline(gt.EdgeDataset, transform, edge_types=[0], batch_size=9000, seed=0)))
    chances = collections.Counter()
    for src, dst, number, weight in typed.edges:
        chances[src * 1000 + dst] += weight * (number == 0)
    assert [batch[key].shape[1] for key in ("target", "context", "negative")] == [1, 1, 3]
    assert_drawn_from(batch["target"] * 1000 + batch["context"], chances)
    assert_drawn_from(batch["negative"], typed.vertex_weight)


def test_contexts_are_neighbours(typed):
    walks = gt.RandomWalkNegTransform([1], [1], 2, context_size=1, repetition=3, walk_length=1).transform([typed.ids])
    neighbours = gt.NeighborNegTransform([1], [1], 2).transform([typed.ids])
    assert (walks["negative"].shape, neighbours["negative"].shape) == ((24 * 3 * 2, 2), (24, 2))
    for batch, rows in ((walks, slice(None, None, 2)), (neighbours, slice(None))):
        assert np.isin(batch["negative"], typed.of_type[1]).all()
        for target, context in zip(*(batch[key].numpy()[rows, 0] for key in ("target", "context")), strict=True):
            assert context in typed.chances(target, [1])
    with pytest.raises(ValueError, match="walk_length"):
        gt.RandomWalkNegTransform([1], [1], 2, 1)


def test_negative_trees_hold_their_vertices_features_in_both_layouts(typed):
    arguments = ([[1], [0]], [2, 2], [0], 3, True, ["feature"])
    dense = to_numpy([gt.MultiHopFeatureNegTransform(*arguments).transform(typed.ids, seed=1)])[0]
    sparse = to_numpy([gt.MultiHopFeatureNegSparseTransform(*arguments).transform(typed.ids, seed=1)])[0]
    assert dense["target"]["ids"][:, 0, 0].tolist() == typed.ids.tolist()
    assert all(c in typed.chances(t, [1]) for t, c in zip(typed.ids, dense["context"]["ids"][:, 0, 0], strict=True))
    assert np.isin(dense["negative"]["ids"][..., 0], typed.of_type[0]).all()
    for name, trees in (("target", 1), ("context", 1), ("negative", 3)):
        ids = dense[name]["ids"]
        assert ids.shape == dense[name]["edge_weight"].shape == (24, trees, 7)
        assert sparse[name]["edge_weight"].shape == (24 * trees, 7)
        np.testing.assert_array_equal(dense[name]["dense"].reshape(-1, 3), [typed.x.get(v, [0] * 3) for v in ids.flat])
        assert sparse[name]["ids"].tolist() == list(dict.fromkeys(ids.flat))
        np.testing.assert_array_equal(sparse[name]["dense"][sparse[name]["indices"]], dense[name]["dense"])


@pytest.mark.parametrize("kind", [gt.MultiHopFeatureNegTransform, gt.MultiHopFeatureNegSparseTransform])
def test_the_sweep_serves_negatives_with_the_direct_plans_batches(learnable_store, kind):
    batches, windows = {}, {}
    for plan, memory in (("direct", 500_000), ("sweep", 500_001)):
        graph = tfcurva.open_graph(learnable_store, memory, plan=plan)
        transform = kind([[0], [0]], [2, 2], [0], 2, dense_feature_names="feature", graph=graph).transform
        config = {"split": "train", "repeat": False, "batch_size": 16, "seed": 0}
        batches[plan] = to_numpy(gt.dataset_pipeline(gt.VertexDataset, transform, **config))
        windows[plan] = graph.stats()["windows"]
    np.testing.assert_equal(batches["sweep"], batches["direct"])
    assert windows["direct"] == 0 < windows["sweep"]


def test_a_range_is_batched():
    batches = gt.dataset_pipeline(gt.RangeDataset, start=3, end=12, step=2, batch_size=3)
    assert [batch.tolist() for batch in to_numpy(batches)] == [[3, 5, 7], [9, 11]]


@pytest.mark.parametrize("workers", [1, 2, 3])
def test_text_lines_are_shared_between_workers_however_they_were_saved(tmp_path, workers):
    write_text(tmp_path / "a.csv", f'\ufeff1,{2**40}\r\n\r\n"3", -4\r\n')
    write_text(tmp_path / "b.csv", "5,6\n7,8")
    config = {"input_file": tmp_path, "input_file_num_cols": 2, "batch_size": 9, "num_workers": workers}
    parts = [gt.dataset_pipeline(gt.TextLineDataset, **config, task_id=i, shuffle=True) for i in range(workers)]
    rows = [row for part in parts for batch in to_numpy(part) for row in batch.tolist()]
    assert sorted(rows) == [[1, 2**40], [3, -4], [5, 6], [7, 8]]


@pytest.mark.parametrize("text", ["1;2\n+3;-4\n", "1\t2\n3\t-4\n", "1,2,\n,,\n3,-4,\n", ' "1" ; 2 \r\n;\r\n3;-4'])
def test_text_lines_take_any_usual_separator(tmp_path, text):
    rows = to_numpy(gt.TextLineDataset(write_text(tmp_path / "a.csv", text), 2))
    assert [row.tolist() for row in rows] == [[1, 2], [3, -4]]


@pytest.mark.parametrize("line", ["3,", ",4", "3", "3,4,5", "3,400;5", "3,4.5", "src,dst"])
def test_a_bad_text_line_is_named(tmp_path, line):
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"a\.csv, line 2"):
        list(gt.TextLineDataset(write_text(tmp_path / "a.csv", f"1,2\n{line}\n"), 2))
