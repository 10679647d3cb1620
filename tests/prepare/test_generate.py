import numpy as np
import pytest
import scipy.stats
from support import RawStore

import tfcurva


def generate(path, **options):
    tfcurva.generate(path, **options)
    return RawStore(path)


@pytest.mark.parametrize(("vertices", "degree"), [(1, 0), (1, 3), (7, 2), (40_001, 15)])
def test_sizes_are_exact_and_splits_disjoint(tmp_path, vertices, degree):
    summary = tfcurva.generate(tmp_path / "store", vertices=vertices, degree=degree, dim=3)
    assert (summary["num_vertices"], summary["num_edges"]) == (vertices, vertices * degree)
    graph = tfcurva.open_graph(tmp_path / "store")
    members = np.concatenate([graph.split(name) for name in graph.splits])
    assert len(set(members)) == len(members) > 0


def test_the_graph_is_skewed_has_communities_and_hides_both_from_its_ids(tmp_path):
    raw = generate(tmp_path / "store", vertices=20_000)
    (sources, targets), labels = np.array(raw.edges()).T, raw.feature("label")[:, 0]
    degrees = np.bincount(targets, minlength=20_000)
    assert np.sort(degrees)[-1000:].sum() > 0.25 * len(targets)
    assert np.mean(labels[sources] == labels[targets]) > 0.7
    assert abs(scipy.stats.spearmanr(np.arange(20_000), degrees).statistic) < 0.03
    assert np.mean(labels[1:] == labels[:-1]) == pytest.approx(1 / 8, abs=0.02)
    even = generate(tmp_path / "even", vertices=20_000, skew=0)
    assert set(np.bincount(np.array(even.edges())[:, 0])) == {15}


def test_the_seed_alone_decides_the_graph(tmp_path):
    first, again, other = (generate(tmp_path / str(i), vertices=500, seed=seed) for i, seed in enumerate((1, 1, 2)))
    assert first.checksums() == again.checksums()
    assert first.edges() != other.edges()


@pytest.mark.parametrize("options", [{"vertices": 0}, {"dim": 0}, {"skew": 1}, {"vertices": 10**10, "dim": 10**5}])
def test_impossible_settings_are_refused_at_once(tmp_path, options):
    with pytest.raises(tfcurva.InputError):
        tfcurva.generate(tmp_path / "store", **options)
    assert not list(tmp_path.iterdir())


def test_the_size_of_the_train_split_can_be_set(tmp_path):
    splits = tfcurva.generate(tmp_path / "store", vertices=100, train_vertices=80)["splits"]
    assert splits == {"train": 80, "valid": 10, "test": 10}
    with pytest.raises(tfcurva.InputError, match="between 1 and 80"):
        tfcurva.generate(tmp_path / "other", vertices=100, train_vertices=81)
