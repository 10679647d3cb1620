"""Summaries against brute force, and what they must never see."""

import dataclasses

import numpy as np
import pyarrow.parquet
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score
from summary_reference import HOUR, START, Market, stamps
from support import write_parquet

import tfcurva
from tfcurva.batching.inputs import inputs_of
from tfcurva.batching.summaries import figures as of
from tfcurva.batching.summaries.choice import MOST_SUMMARIES, choose_summaries
from tfcurva.batching.summaries.seeds import SeedFinder, all_seeds, training_labels
from tfcurva.batching.summaries.steps import MOST_FAR_ENDS, MOST_FURTHER_ENDS

HORIZON, BOUNDS = 2, (MOST_FAR_ENDS, MOST_FURTHER_ENDS, None)
OPENINGS = [{"memory": "1GiB"}, {"memory": "2MiB", "plan": "sweep"}, {"memory": "3MiB", "reader": "pread"}]


def summarized(view, split=None, by_fold=False, horizon=None):
    inputs = inputs_of(view)
    finder, seeds = SeedFinder(view, inputs), all_seeds(view, split)
    labels = training_labels(finder)
    summaries = choose_summaries(view, inputs, labels, horizon or view.manifest.horizon)
    rows = np.concatenate(list(finder.rows(finder.summarizer(summaries, labels), seeds, by_fold)))
    positions, times = finder.places(np.array(seeds))
    hours = [None] * len(rows) if times is None else ((times - START) / HOUR).tolist()
    return summaries, rows, list(zip(positions.tolist(), hours, strict=True))


def assert_as_expected(summaries, rows, seeds, expected):
    """Each summary is checked for a few seeds, since brute force is slow."""
    random = np.random.default_rng(0)
    for place, summary in enumerate(summaries.figures):
        for seed in random.integers(len(seeds), size=4):
            wanted = expected(summary, *seeds[seed])
            np.testing.assert_allclose(
                rows[seed, place], wanted, rtol=2e-6, atol=1e-6, err_msg=f"{summary} {seeds[seed]}"
            )


def write_labels(folder, market, count):
    random = np.random.default_rng(1)
    vertices = (random.random(count) ** 2 * 40).astype(int) if market.is_timed else random.permutation(40)[:count]
    rows = {"id": vertices, "label": random.integers(3, size=count)}
    hours = np.sort(random.integers(10, 45, size=count))
    rows["split"] = np.where(np.arange(count) < 0.7 * count, "train", "test")
    write_parquet(folder / "labels.parquet", **rows, **({"time": stamps(hours)} if market.is_timed else {}))
    is_kept = (rows["split"] == "train") & (
        not market.is_timed or hours + HORIZON <= hours[rows["split"] == "test"].min()
    )
    return list(zip(vertices[is_kept].tolist(), hours[is_kept].tolist(), rows["label"][is_kept].tolist(), strict=True))


@pytest.mark.parametrize("is_timed", [False, True])
@pytest.mark.parametrize("seed", range(len(OPENINGS)))
def test_the_summaries_of_vertices_equal_brute_force(tmp_path, seed, is_timed):
    market = Market(tmp_path, seed, is_timed)
    known = write_labels(tmp_path, market, 300 if is_timed else 36)

    def view_with(opening):
        graph = tfcurva.open_graph(market.store, **opening)
        return tfcurva.with_labels(graph, tmp_path / "labels.parquet", horizon=f"{HORIZON}h", task="multiclass")

    def expected(summary, ends, time):
        def labels_of(vertex, _):
            own = [(when, label) for owner, when, label in known if owner == vertex]
            return [label for when, label in own if (when + HORIZON <= time if is_timed else vertex != ends[0])]

        return market.figure(summary, ends[0], time, labels_of, most=BOUNDS if is_timed else None)

    summaries, rows, seeds = summarized(view_with(OPENINGS[seed]))
    kinds = {(one.figure, len(one.path), one.is_of_labels) for one in summaries.figures}
    assert {("std", 1, False), ("count", 2, False), ("mean", 2, True), ("known", 1, True)} <= kinds
    assert_as_expected(summaries, rows, seeds, expected)
    np.testing.assert_allclose(summarized(view_with(OPENINGS[seed - 1]))[1], rows, rtol=1e-6)


@pytest.mark.parametrize("is_timed", [False, True])
def test_the_summaries_of_labelled_edges_equal_brute_force(tmp_path, is_timed):
    market = Market(tmp_path, 3, is_timed)
    split = "time:0.7,0,0.3" if is_timed else "random:1,0,0"
    view = tfcurva.split_edges(tfcurva.open_graph(market.store, "4MiB"), edge_labels="edge", split=split)
    summaries, rows, seeds = summarized(view)
    end_of_training = max(time or 0 for _, time in summarized(view, "train")[2])

    def expected(summary, ends, time):
        without = {} if is_timed else {ends[0]: ends[1], ends[1]: ends[0]}

        def labels_of(vertex, summary):
            own, other = ("src", "dst") if summary.of == of.LABELS else ("dst", "src")
            return [
                label
                for edge, label in zip(market.edges, market.outcomes, strict=True)
                if edge[own] == vertex and edge[other] != without.get(vertex)
                if not is_timed
                or (edge["time"] is not None and edge["time"] < time and edge["time"] <= end_of_training)
            ]

        return market.figure(summary, ends[summary.end], time, labels_of, without, BOUNDS)

    assert {one.of for one in summaries.figures} >= {of.LABELS, of.ARRIVING_LABELS}
    assert_as_expected(summaries, rows, seeds, expected)


def test_seeds_that_need_several_passes_keep_their_order(tmp_path):
    market = Market(tmp_path, 6, is_timed=True)
    write_labels(tmp_path, market, 4000)
    views = [
        tfcurva.with_labels(tfcurva.open_graph(market.store, memory), tmp_path / "labels.parquet", horizon="2h")
        for memory in ("1GiB", "3MiB")
    ]
    at_once, in_passes = (summarized(view)[1] for view in views)
    assert at_once.nbytes > views[1].memory / 2
    np.testing.assert_allclose(in_passes, at_once, rtol=1e-6)


def test_a_column_that_is_written_late_counts_only_from_then_on(tmp_path):
    market = Market(tmp_path, 4, is_timed=True, known_at={"amount": "3h"})
    write_labels(tmp_path, market, 100)
    view = tfcurva.with_labels(market.store, tmp_path / "labels.parquet", horizon="2h", task="multiclass")
    summaries, rows, seeds = summarized(view)
    late = [place for place, one in enumerate(summaries.figures) if one.column == "amount" and len(one.path) == 1]
    market.edges = [one for one in market.edges if (one["time"], market.vertices[one["dst"]]["time"]) != (None, None)]
    assert len(late) > 20
    assert_as_expected(
        summaries.only(late),
        rows[:, late],
        seeds,
        lambda summary, ends, time: market.figure(summary, ends[0], time - 3, None),
    )


def hubs_store(path, labels):
    """Each labelled vertex has two of a few hubs as its neighbours, and so reaches itself in two hops."""
    count = len(labels)
    edges = np.stack([np.tile(np.arange(count), 2), count + np.random.default_rng(0).integers(6, size=2 * count)])
    arrays = {"edge_index": edges, "label": np.r_[labels, [-1] * 6], "train": np.arange(count - 50)}
    tfcurva.import_graph(path, arrays=arrays | {"test": np.arange(count - 50, count)}, undirected=True)
    return tfcurva.open_graph(path)


@pytest.mark.parametrize("by_fold", [False, True])
def test_no_row_changes_with_its_own_label_or_a_held_out_one(tmp_path, by_fold):
    labels = np.random.default_rng(0).integers(2, size=200)
    flipped = np.where((np.arange(200) == 7) | (np.arange(200) >= 150), 1 - labels, labels)
    stores = [hubs_store(tmp_path / str(number), own) for number, own in enumerate((labels, flipped))]
    before, after = (summarized(store, by_fold=by_fold)[1] for store in stores)
    np.testing.assert_array_equal(before[7], after[7])
    assert not np.array_equal(before, after, equal_nan=True)


def test_training_rows_do_not_tell_random_labels_as_a_total_less_the_own_label_would(tmp_path):
    labels = np.random.default_rng(1).integers(2, size=3050)
    graph = hubs_store(tmp_path / "store", labels)

    def skill(by_fold):
        rows = summarized(graph, "train", by_fold)[1]
        rows = rows[:, ~np.isnan(rows).all(axis=0)]
        model = HistGradientBoostingClassifier(max_iter=40).fit(rows[:2000], labels[:2000])
        return roc_auc_score(labels[2000:3000], model.predict_proba(rows[2000:])[:, 1])

    assert skill(by_fold=True) < 0.56 and skill(by_fold=False) > 0.9


def test_batches_have_the_rows_that_summarize_writes(tmp_path):
    market = Market(tmp_path, 5, is_timed=True)
    write_labels(tmp_path, market, 80)
    labels = tmp_path / "labels.parquet"
    result = tfcurva.summarize(market.store, tmp_path / "out.parquet", labels=labels, horizon="2h")
    table = pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pandas()
    assert list(table) == ["id", "time", *result["summaries"]] and result["rows"] == 80
    assert table["id"].tolist() == pyarrow.parquet.read_table(labels)["id"].to_pylist()
    assert {"edge.count_2h", "edge.amount.sum_8h", "edge.kind=p.share", "edge.x.last", "label=1.share"} <= set(table)

    view = tfcurva.with_labels(market.store, labels, horizon="2h")
    for loader in (tfcurva.batches, tfcurva.numpy_batches):
        batches = loader(view, split="test", summaries=True, shuffle=False, fanouts=[2])
        ((batch, _),) = batches
        written = table[batches.summary_names].to_numpy()[-len(batch["summaries"]) :]
        np.testing.assert_array_equal(batch["summary_missing"], np.isnan(written))
        np.testing.assert_array_equal(batch["summaries"], np.nan_to_num(written))


def test_shuffled_batches_of_vertices_each_get_their_own_rows(learnable_store, tmp_path):
    tfcurva.summarize(learnable_store, tmp_path / "out.parquet")
    table = pyarrow.parquet.read_table(tmp_path / "out.parquet").to_pandas().set_index("id")
    graph = tfcurva.open_graph(learnable_store, "2MiB", plan="sweep")
    batches = tfcurva.numpy_batches(graph, split="train", summaries=True, batch_size=64, fanouts=[2])
    for batch, _ in batches:
        expected = table.loc[graph.keys(batch["batch_ids"]), batches.summary_names]
        np.testing.assert_allclose(batch["summaries"], np.nan_to_num(expected), rtol=1e-6)


def test_summarize_leaves_out_a_column_that_copies_the_label(tmp_path):
    labels = np.random.default_rng(0).integers(2, size=200)
    nodes = write_parquet(
        tmp_path / "n.parquet", id=range(200), label=labels, twin=labels * 2.5, x=np.arange(200.0) / 7
    )
    edges = write_parquet(tmp_path / "e.parquet", src=range(200), dst=np.arange(200) // 2)
    tfcurva.import_graph(tmp_path / "store", nodes=nodes, edges=edges, undirected=True, split_by_key=True)
    result = tfcurva.summarize(tmp_path / "store", tmp_path / "out.parquet")
    assert "edge.x.mean" in result["summaries"] and not any("twin" in name for name in result["summaries"])


@pytest.mark.parametrize(("columns", "relations"), [(2000, 1), (2, 200)])
def test_many_columns_or_relations_get_a_bounded_choice(tmp_path, columns, relations):
    random = np.random.default_rng(0)
    nodes = {f"c{number}": random.normal(size=20) for number in range(columns)}
    edges = {"src": random.integers(20, size=4000), "dst": random.integers(20, size=4000)}
    tfcurva.import_graph(
        tmp_path / "store",
        nodes=write_parquet(tmp_path / "n.parquet", id=range(20), **nodes),
        edges=write_parquet(tmp_path / "e.parquet", **edges, type=[f"r{n % relations}" for n in range(4000)]),
    )
    result = tfcurva.summarize(tmp_path / "store", tmp_path / "out.parquet")
    assert 400 < len(result["summaries"]) <= MOST_SUMMARIES and "allows more summaries" in result["notices"][0]


def test_a_budget_too_small_is_refused_with_one_that_is_enough(tmp_path):
    market = Market(tmp_path, 0, is_timed=True)
    with pytest.raises(tfcurva.InputError, match=r"`memory` is 64 KiB, but the summaries need (.+)\. Raise") as refusal:
        tfcurva.summarize(market.store, tmp_path / "out.parquet", memory="64KiB")
    enough = str(refusal.value).split("need ")[1].split(". Raise")[0]
    assert tfcurva.summarize(market.store, tmp_path / "out.parquet", memory=enough)["rows"] == 40


def test_a_list_of_summaries_survives_its_config(tmp_path):
    summaries = summarized(tfcurva.open_graph(Market(tmp_path, 0, is_timed=True).store))[0]
    assert dataclasses.asdict(of.Summaries.from_config(summaries.to_config())) == dataclasses.asdict(summaries)
