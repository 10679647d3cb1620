"""Batches of seeds with times, against a brute-force look at the tables that their stores were made from."""

import functools
from collections import Counter

import numpy as np
import pytest
from history import NEVER, START, History
from hypothesis import given, settings
from hypothesis import strategies as st
from support import RawStore, assert_drawn_from, to_numpy, write_parquet

import tfcurva


@pytest.fixture(scope="module")
def history_of(tmp_path_factory):
    return functools.cache(lambda seed: History(tmp_path_factory.mktemp("history"), seed, are_timeless=seed % 2 == 0))


@settings(max_examples=25)
@given(
    seed=st.integers(0, 999),
    fanout=st.sampled_from([-1, 1, 4]),
    draws=st.sampled_from(["latest", "uniform"]),
    window=st.sampled_from([None, 3]),
    until=st.sampled_from([None, 9]),
    setting=st.sampled_from([("64MiB", "direct"), ("1MiB", "direct"), ("3MiB", "sweep")]),
)
def test_a_seed_sees_its_past_and_nothing_else(history_of, seed, fanout, draws, window, until, setting):
    history = history_of(seed)
    graph = tfcurva.open_graph(history.store, setting[0], plan=setting[1])
    view = tfcurva.with_labels(graph, history.labels, visible_until=until and START + until)
    options = {"fanouts": [fanout] * 2, "draws": draws, "window": window and f"{window}us"}
    for batch, labels in tfcurva.numpy_batches(view, batch_size=25, seed=seed, **options):
        ids, times, numbers = batch["ids"], batch["times"] - START, batch["batch_ids"]
        assert len({*zip(ids, times, strict=True)}) == len(ids)
        assert ids[batch["seed_rows"]].tolist() == history.seeds[0][numbers].tolist()
        assert times[batch["seed_rows"]].tolist() == history.seeds[1][numbers].clip(max=until).tolist()
        assert labels.argmax(axis=1).tolist() == (numbers % 2).tolist()
        assert batch["dense"][:, 0].tolist() == (ids + 0.5).tolist()
        born = history.born[ids]
        assert batch["elapsed"].tolist() == np.where(born == NEVER, -1, (times - born).clip(0)).tolist()
        for hop in range(2):
            offsets, rows = batch[f"offsets_{hop}"], batch[f"edge_dense_{hop}"][:, 0].astype(int)
            for target, span in enumerate(map(slice, offsets[:-1], offsets[1:])):
                time, drawn, neighbors = times[target], rows[span], batch[f"neighbors_{hop}"][span]
                visible = history.visible(ids[target], time, window)
                assert len(set(drawn)) == len(drawn) == (len(visible) if fanout < 0 else min(fanout, len(visible)))
                assert set(drawn) <= set(visible)
                assert ids[neighbors].tolist() == history.targets[drawn].tolist()
                assert (times[neighbors] == time).all()
                assert (batch[f"totals_{hop}"][span] == len(visible)).all()
                since = history.seen_from[drawn]
                assert (
                    batch[f"edge_elapsed_{hop}"][span].tolist() == np.where(since == NEVER, -1, time - since).tolist()
                )
                if draws == "latest":
                    assert sorted(since) == sorted(history.seen_from[visible])[len(visible) - len(drawn) :]


@pytest.fixture(scope="module")
def history(history_of):
    return history_of(0)


def test_every_budget_plan_and_loader_gives_the_same_batches(history):
    def batches(load, memory, plan):
        view = tfcurva.with_labels(tfcurva.open_graph(history.store, memory, plan=plan), history.labels)
        return to_numpy(load(view, fanouts=[3, 3], draws="uniform", batch_size=16, seed=5))

    expected = batches(tfcurva.numpy_batches, "64MiB", "direct")
    for setting in (("1MiB", "direct"), ("3MiB", "sweep")):
        np.testing.assert_equal(batches(tfcurva.batches, *setting), expected)


def test_uniform_draws_are_uniform_among_the_visible_edges(history):
    loader = tfcurva.numpy_batches(history.store, fanouts=[2], draws="uniform", as_of=START + 6, shuffle=False, seed=0)
    drawn = [int(row) for _ in range(400) for batch in loader for row in batch["edge_dense_0"][:2, 0]]
    assert_drawn_from(drawn, dict.fromkeys(history.visible(0, 6).tolist(), 1))


def test_a_vertex_is_a_seed_at_its_own_time_or_else_now(history):
    (batch,) = tfcurva.numpy_batches(history.store, fanouts=[], shuffle=False)
    assert (batch["times"] - START).tolist() == np.where(history.born == NEVER, 20, history.born).tolist()


def test_the_stored_lists_stay_in_order_of_id(history):
    expected = sorted(zip(history.sources.tolist(), history.targets.tolist(), strict=True))
    assert RawStore(history.store).edges() == expected
    tfcurva.start_service(history.store, ignore_times=True)
    neighbors = tfcurva.ops.get_full_neighbors([0], [0])[0]
    assert neighbors.numpy().tolist() == [target for source, target in expected if source == 0]


def pairs_by_split(view):
    found = {}
    for split in view.splits:
        ((batch, _),) = tfcurva.numpy_batches(view, split=split, fanouts=[], negatives=0, batch_size=1000)
        ends, times = (batch[key][batch["seed_rows"]].reshape(2, -1) for key in ("ids", "times"))
        found[split] = np.c_[ends.T, times[0] - START]
    return found


def test_a_split_by_time_cuts_no_tie_and_loses_no_edge(history):
    pairs = pairs_by_split(tfcurva.split_edges(history.store, links="edge"))
    assert (
        pairs["train"][:, 2].max()
        < pairs["valid"][:, 2].min()
        <= pairs["valid"][:, 2].max()
        < pairs["test"][:, 2].min()
    )
    timed = np.c_[history.sources, history.targets, history.times][history.times != NEVER]
    assert sorted(np.concatenate(list(pairs.values())).tolist()) == sorted(timed.tolist())
    assert pairs["valid"][:, 2].min() == np.sort(timed[:, 2])[int(0.8 * len(timed))]


def test_latest_holds_out_each_sources_last_edges_and_hides_them(history):
    view = tfcurva.split_edges(history.store, links="edge", split="latest:0.5,0,0.5")
    pairs = pairs_by_split(view)
    for source in np.unique(history.sources):
        times = np.sort(history.times[(history.sources == source) & (history.times != NEVER)])
        held = pairs["test"][pairs["test"][:, 0] == source, 2]
        assert sorted(held) == times[times >= times[len(times) // 2]].tolist()
    held_out = set(map(tuple, pairs["test"].tolist()))
    for batch, _ in tfcurva.numpy_batches(view, split="test", fanouts=[-1], negatives=0):
        rows = batch["edge_dense_0"][:, 0].astype(int)
        assert len(rows) and not held_out & {
            *zip(history.sources[rows], history.targets[rows], history.times[rows], strict=True)
        }


def test_a_negative_exists_and_is_never_from_its_pairs_future(history):
    view = tfcurva.split_edges(history.store, links="edge")
    served = Counter()
    for batch, labels in tfcurva.numpy_batches(view, split="valid", fanouts=[1], batch_size=64, negatives=32, seed=1):
        ids, times = batch["ids"][batch["seed_rows"]], batch["times"][batch["seed_rows"]] - START
        pairs, negatives = np.nonzero(labels[:, 1:] == 0)
        negatives += 2 * len(labels)
        assert (history.born[ids[negatives]] < times[negatives]).all() and (times[negatives] <= times[pairs]).all()
        served.update(batch["batch_ids"][pairs].tolist())
    assert len(served) > 0.8 * view.splits["valid"]


def test_a_date_is_an_age_and_one_to_come_looks_like_a_missing_one(tmp_path):
    nodes = write_parquet(tmp_path / "n.parquet", id=[0, 1, 2], left=["2020-01-01", "2020-03-01", None])
    edges = write_parquet(tmp_path / "e.parquet", src=[0, 1], dst=[1, 2], at=["2019-01-01", "2021-01-01"])
    tfcurva.import_graph(tmp_path / "s", nodes=nodes, edges=edges, time_column="at")
    (batch,) = tfcurva.numpy_batches(tmp_path / "s", fanouts=[], as_of="2020-02-01", shuffle=False)
    assert batch["dense"][0, 0] == 31 and not batch["dense"][1:].any() and not batch["missing"].any()


def test_a_mean_over_all_time_is_recorded_as_such_and_reaches_no_seed(history, tmp_path):
    from tfcurva.batching.inputs import inputs_of
    from tfcurva.batching.last_hop import LastHop
    from tfcurva.batching.spec import SEEDS, BatchSpec, BoundSpec, Part, Read, SeedTimes

    tfcurva.pack(history.store, tmp_path / "packed", neighbor_mean=True)
    assert RawStore(tmp_path / "packed").manifest["vertex_types"][0]["fields"]["#mean:feature"]["knows"] == "all time"
    graph = tfcurva.open_graph(tmp_path / "packed")
    assert not LastHop(graph, inputs_of(graph), [2, 2], takes_pooled=True).is_folded
    read = Read("mean", "float32", SEEDS, (Part("values", 1, "#mean:feature"),))
    with pytest.raises(tfcurva.InputError, match="time"):
        BoundSpec(BatchSpec((), (read,), time=SeedTimes(START, False, None)), graph)
    loaders = (tfcurva.numpy_batches(store, fanouts=[3, 3], seed=0) for store in (history.store, graph))
    np.testing.assert_equal(*map(list, loaders))


def test_rewiring_drops_the_times_aloud(history, tmp_path, caplog):
    edges = write_parquet(tmp_path / "e.parquet", src=history.sources, dst=history.targets, at=history.times.clip(0))
    tfcurva.import_graph(tmp_path / "s", edges=edges, time_column="at", undirected=True)
    tfcurva.rewire(tmp_path / "s", tmp_path / "rewired", loops=2, ignore_times=True)
    assert "keeps no times" in caplog.text and "times" not in tfcurva.info(tmp_path / "rewired")
    tfcurva.verify(tmp_path / "rewired")
