"""No score counts what a model, or one that it started from, trained on."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
from support import interrupt, write_parquet
from untrained import untrained_run

import tfcurva
from tfcurva.jobs.options import checked_options
from tfcurva.runs import trained_on
from tfcurva.runs.record import Run
from tfcurva.runs.trained_on import TrainedOn, without_trained

RELEASED = Path(__file__).parent.parent / "released"
SPLITS = ("train", "valid", "test")


def import_day(folder, day, is_timed=False, **options):
    """Each day deals the same rows into new splits. From day 1, one more name makes text of all ids."""
    same, dealt = np.random.default_rng(0), np.random.default_rng(day + 1)
    ids, more = np.arange(120).astype(str), ["new"] * min(day, 1)
    pairs = np.unique(same.integers(120, size=(400, 2)), axis=0)
    own = {"x": same.normal(size=121)[: 120 + len(more)], "label": np.arange(120 + len(more)) % 3}
    nodes = write_parquet(folder / "n.parquet", id=[*ids, *more], **own, split=dealt.choice(SPLITS, 120 + len(more)))
    columns = {"src": ids[pairs[:, 0]], "dst": ids[pairs[:, 1]], "liked": same.integers(2, size=len(pairs))}
    columns |= {"type": same.choice(["a", "b"], len(pairs)), "split": dealt.choice(SPLITS, len(pairs))}
    columns |= {"at": dealt.integers(2, size=len(pairs)) + 10 + day // 2} if is_timed else {}
    options |= {"time_column": "at"} if is_timed else {}
    edges = write_parquet(folder / "e.parquet", **columns)
    tfcurva.import_graph(folder / f"day{day}", nodes=nodes, edges=edges, edge_label_column="liked", **options)
    rows = {"id": np.tile(ids, 1 + is_timed), **({"time": np.repeat([11, 12], 120)} if is_timed else {})}
    rows |= {"label": same.integers(2, size=len(rows["id"])), "split": dealt.choice(SPLITS, len(rows["id"]))}
    return folder / f"day{day}", write_parquet(folder / f"labels{day}.parquet", **rows)


def view_of(store, **options):
    graph = tfcurva.open_graph(store)
    return checked_options(graph, options)[0].view(graph)


def seeds_of(view, split):
    """Each seed as its keys, its relation, its time and its label, read from batches."""
    is_pairs = view.manifest.pairs is not None
    plain = {"fanouts": [], "batch_size": 9999, "shuffle": False} | ({"negatives": 0} if is_pairs else {})
    ((batch, labels),) = tfcurva.numpy_batches(view, split=split, **plain)
    rows = batch["seed_rows"].reshape(1 + is_pairs, -1)
    further = [batch["pair_relations"]] if is_pairs else []
    further += [batch["times"][rows[0]]] if "times" in batch and view.manifest.seeds else []
    return list(zip(*view.keys(batch["ids"][rows]).astype(str), *further, labels.argmax(axis=1), strict=True))


@pytest.mark.parametrize("is_timed", [False, True])
@pytest.mark.parametrize("task", ["vertices", "labels", "edge_labels", "links"])
def test_every_task_leaves_out_just_the_seeds_of_earlier_trainings(tmp_path, monkeypatch, task, is_timed):
    monkeypatch.setattr(trained_on, "_ROWS_AT_ONCE", 16)
    monkeypatch.setattr("tfcurva.store.membership._BYTES_PER_HASH", 1 << 23)  # Many passes.
    views = []
    for day in (0, 1, 3):
        store, labels = import_day(tmp_path, day, is_timed, with_reverse=True)
        options = {"vertices": {}, "labels": {"labels": labels}}.get(task, {task: "all"})
        views.append(view_of(store, **options))
    first, second = (TrainedOn.of_view(view, is_typed=False) for view in views[:2])
    kept = without_trained(views[2], SPLITS[1:], [second.after(first, views[1])])
    trained = {*seeds_of(views[0], "train"), *seeds_of(views[1], "train")}
    assert seeds_of(kept, "train") == seeds_of(views[2], "train")
    for split in SPLITS[1:]:
        assert 0 < kept.splits[split] < views[2].splits[split]
        assert seeds_of(kept, split) == [seed for seed in seeds_of(views[2], split) if seed not in trained]
    assert sum(map(len, first.after(first, views[0]).marks())) == sum(map(len, first.marks()))


def test_a_label_without_a_time_stands_for_all_times(tmp_path):
    store, labels = import_day(tmp_path, 0, is_timed=True)
    timeless = pyarrow.parquet.read_table(labels).drop("time").slice(0, 120).to_pydict()
    with_times = view_of(store, labels=labels)
    for without in (
        view_of(store),
        view_of(store, labels=write_parquet(tmp_path / "plain.parquet", **timeless), as_of="now"),
    ):
        for trained, scored in ((without, with_times), (with_times, without)):
            ids = {seed[0] for seed in seeds_of(trained, "train")}
            kept = without_trained(scored, ["test"], [TrainedOn.of_view(trained, is_typed=False)])
            assert seeds_of(kept, "test") == [seed for seed in seeds_of(scored, "test") if seed[0] not in ids]


def test_a_warm_start_that_is_interrupted_scores_only_unseen_rows_and_so_does_evaluate(tmp_path, monkeypatch):
    (monday, old), (tuesday, new) = (import_day(tmp_path, day) for day in (0, 1))
    untrained_run(monday, tmp_path / "a", labels=old, fanouts=[2], hidden=8)
    options = {"labels": new, "epochs": 2, "baselines": False}
    interrupt(tuesday, tmp_path / "b", monkeypatch, warm_start=tmp_path / "a", **options)
    shutil.rmtree(tmp_path / "a")
    results = tfcurva.train(tuesday, model_dir=tmp_path / "b", progress=False, **options)
    tfcurva.predict(tmp_path / "b", tmp_path / "all.parquet")
    answers = pyarrow.parquet.read_table(tmp_path / "all.parquet").to_pydict()
    guesses = dict(zip(answers["id"], map(int, answers["class"]), strict=True))
    trained = {seed[0] for seed in seeds_of(view_of(monday, labels=old), "train")}
    for split in SPLITS[1:]:
        seeds = seeds_of(view_of(tuesday, labels=new), split)
        hits = [guesses[key] == label for key, label in seeds if key not in trained]
        assert results[f"{split}_accuracy"] == np.mean(hits)
        assert f"on {len(seeds) - len(hits)} of the {len(seeds)} rows of labels in `{split}`" in str(results["notices"])
    evaluated = tfcurva.evaluate(tmp_path / "b")
    assert evaluated["loss"] == results["test_loss"] and "leave those out" in evaluated["notices"][0]


@pytest.mark.parametrize("task", ["links", "edge_labels"])
def test_evaluate_leaves_out_trained_edges_with_or_without_a_record(tmp_path, task):
    (monday, _), (tuesday, _) = (import_day(tmp_path, day, with_reverse=True) for day in (0, 1))
    untrained_run(monday, run := tmp_path / "run", fanouts=[2], hidden=8, **{task: "all"})
    trained, held = (
        seeds_of(view_of(store, **{task: "all"}), split) for store, split in ((monday, "train"), (tuesday, "test"))
    )
    scores = tfcurva.evaluate(run, store=tuesday)
    assert f"trained on {len(set(trained) & set(held))} of the {len(held)} edges" in scores["notices"][0]
    (run / "trained_on.parquet").unlink()
    with pytest.raises(tfcurva.InputError, match="missing or damaged"):
        tfcurva.evaluate(run, store=tuesday)
    (run / "run.json").write_text(json.dumps(json.loads((run / "run.json").read_text()) | {"token": None}))
    assert tfcurva.evaluate(run, store=tuesday) == scores
    shutil.rmtree(monday)
    with pytest.raises(tfcurva.InputError, match="no record of what it trained on"):
        tfcurva.evaluate(run, store=tuesday)


def test_a_vertex_in_two_splits_of_one_store_is_not_scored(tmp_path, arrays):
    tfcurva.import_graph(tmp_path / "store", arrays=arrays | {"valid": arrays["train"][:9], "test": np.arange(300)})
    untrained_run(tmp_path / "store", tmp_path / "run", fanouts=[2], hidden=8)
    notices = str(tfcurva.evaluate(tmp_path / "run")["notices"])
    assert "100 of the 300 vertices in `test`" in notices
    with pytest.raises(tfcurva.InputError, match="none is left to score"):
        tfcurva.evaluate(tmp_path / "run", split="valid")


@pytest.mark.parametrize("name", ["vertices", "timed-labels", "edge-labels", "links", "timed-links"])
def test_a_released_run_still_tells_what_it_trained_on(name, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(RELEASED / "runs-v2", tmp_path / "runs"))
    run, (saved,) = Run.read(Path(name)), Path(name).glob("ckpt-*.json")
    view, other = run.task.view(run.open(None, None)), tfcurva.open_graph(RELEASED / "store-v1")
    record = TrainedOn.of_run(Path(name), run, json.loads(saved.read_text())["graph"], other)
    assert "train" not in without_trained(view, ["train"], [record]).splits


def test_a_warm_start_does_not_go_on_with_a_column_that_has_become_a_giveaway(tmp_path):
    ids = np.arange(200)
    edges = write_parquet(tmp_path / "e.parquet", src=ids, dst=ids // 2)
    for name, column in {"a": ids % 7 / 3, "b": ids % 2 / 3}.items():
        nodes = write_parquet(tmp_path / "n.parquet", id=ids, outcome=column, label=ids % 2)
        tfcurva.import_graph(tmp_path / name, nodes=nodes, edges=edges)
    untrained_run(tmp_path / "a", tmp_path / "run", fanouts=[2], hidden=4)
    with pytest.raises(tfcurva.InputError, match="'outcome', which gives the label away"):
        tfcurva.train(tmp_path / "b", warm_start=tmp_path / "run")
