"""The last hop, pooled in the engine, against the same hop as rows."""

import numpy as np
import pytest
from support import random_arrays, write_parquet

import tfcurva
from tfcurva.batching.block_specs import label_reads
from tfcurva.batching.inputs import inputs_of
from tfcurva.batching.last_hop import LastHop
from tfcurva.batching.loaders import NumpyBatches
from tfcurva.batching.seeds import VertexSeeds
from tfcurva.datasets.batches import epochs_of

COUNT, FANOUTS = 6000, [3, 4]
KINDS = {"plain": "float32", "weighted": "float16", "two relations": "float32", "rounded": "int8"}


@pytest.fixture(scope="module", params=KINDS)
def stores(request, tmp_path_factory):
    """Plain and packed."""
    folder, random = tmp_path_factory.mktemp("pooled"), np.random.default_rng(0)
    arrays = random_arrays(vertices=COUNT, edges=40_000, width=70)
    arrays["feat"][:, 3] = np.exp(5 * arrays["feat"][:, 3])  # It stays wide.
    arrays["feat"] = np.minimum(arrays["feat"], 6e4)
    split = np.array(["train", "valid", "test"])[np.searchsorted([500, 600], random.permutation(COUNT), "right")]
    nodes = write_parquet(
        folder / "nodes", id=np.arange(COUNT), x=list(arrays["feat"]), label=arrays["label"], split=split
    )
    ends = dict(zip(("src", "dst"), arrays["edge_index"], strict=True))
    if request.param == "weighted":
        ends["weight"] = random.integers(4, size=40_000)
    edges = [f"a={write_parquet(folder / 'a', **ends)}"]
    if request.param == "two relations":
        edges.append(f"b={write_parquet(folder / 'b', src=ends['dst'][:9000], dst=ends['src'][:9000])}")
    tfcurva.import_graph(folder / "plain", nodes=nodes, edges=edges, dtype=KINDS[request.param])
    tfcurva.pack(folder / "plain", folder / "packed", fanouts=FANOUTS)
    return folder / "plain", folder / "packed"


def spec_of(graph, pooled=True, features=None):
    return LastHop(graph, inputs_of(graph, features), FANOUTS, pooled).bind(label_reads(graph))


def epochs(spec, count=1):
    loader = NumpyBatches(spec, VertexSeeds(spec.graph, None, "train", 16, False, True), seed=1, start_epoch=0)
    return [features for _ in range(count) for features, _ in loader]


def test_it_holds_the_means_of_the_same_draws(stores):
    graph = tfcurva.open_graph(stores[0], "1GB")
    for pooled, whole in zip(epochs(spec_of(graph)), epochs(spec_of(graph, pooled=False)), strict=True):
        counts = np.diff(whole["offsets_1"])
        shares = whole.get("shares_1", 1 / np.repeat(counts, counts))
        expected = np.zeros((len(counts), 70))
        rows = whole["dense"][whole["neighbors_1"]].astype(np.float64)
        np.add.at(expected, np.repeat(np.arange(len(counts)), counts), shares[:, None] * rows)
        np.testing.assert_allclose(pooled["pooled"], expected, rtol=1e-5, atol=1e-5)
        np.testing.assert_array_equal(pooled["pooled_counts"], counts)
        np.testing.assert_array_equal(pooled["dense"], whole["dense"][: len(counts)])
        np.testing.assert_array_equal(pooled["neighbors_0"], whole["neighbors_0"])
        assert "neighbors_1" not in pooled


def test_no_budget_plan_or_packing_changes_a_bit_of_it(stores):
    expected, spilled = epochs(spec_of(tfcurva.open_graph(stores[0], "1GB")), 2), set()
    for store in stores:
        for memory, plan in ((500_000, "direct"), (500_001, "sweep"), ("1.2MB", "sweep"), ("99MB", "sweep")):
            graph = tfcurva.open_graph(store, memory, plan=plan)
            np.testing.assert_equal(epochs(spec_of(graph), 2), expected)
            spilled.add(graph.stats()["bytes_written"] > 0)
            assert graph.stats()["assembly_cpu_seconds"] > 0 < graph.stats()["sampling_cpu_seconds"]
            assert (graph.stats()["dealing_cpu_seconds"] > 0) == (plan == "sweep")
    assert spilled == {False, True}


def test_too_little_memory_is_refused_with_an_amount_that_is_enough(stores):
    with pytest.raises(tfcurva.InputError, match="3 batches") as refusal:
        epochs(spec_of(tfcurva.open_graph(stores[1], "60KB")))
    needed = str(refusal.value).split("need ")[1].split(". ")[0]
    assert len(epochs(spec_of(tfcurva.open_graph(stores[1], needed)))) == 32


def test_validation_rides_in_the_passes_of_training(stores):
    def run(shares_sweep):
        graph = tfcurva.open_graph(stores[1], 9_000_000 + shares_sweep, plan="sweep")
        config = {"batch_size": 16, "seed": 1, "num_epochs": 4}
        train = epochs_of(spec_of(graph), split="train", **config)
        valid = epochs_of(spec_of(graph), split="valid", shares_sweep=shares_sweep, **config)
        batches = [list(dataset.as_numpy_iterator()) for _ in range(4) for dataset in (train, valid)]
        return batches, graph.stats()["windows"]

    (apart, passes_apart), (together, passes_together) = run(False), run(True)
    np.testing.assert_equal(together, apart)
    # The first validation has none to ride with, nor has the last.
    assert (passes_apart, passes_together) == (8, 6)


def test_the_seeds_lists_are_read_once(tmp_path):
    tfcurva.generate(tmp_path / "store", vertices=100_000, degree=30, dim=1)
    expected = list(tfcurva.numpy_batches(tmp_path / "store", split="train", fanouts=[3], seed=0, start_epoch=2))
    graph = tfcurva.open_graph(tmp_path / "store", "9MB", plan="sweep")
    loader = tfcurva.numpy_batches(graph, split="train", fanouts=[3], seed=0)
    *_, last = (list(loader) for _ in range(3))
    np.testing.assert_equal(last, expected)
    topology_bytes = 100_000 * 30 * 4
    assert topology_bytes / 2 < graph.stats()["bytes_read"] < 1.8 * topology_bytes
