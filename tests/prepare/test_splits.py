import numpy as np
from support import write_text

import tfcurva
from tfcurva.store.splits import Split

SHARES = (0.7, 0.2, 0.1)


def test_keys_fall_in_the_shares_by_their_text_and_the_seed():
    keys = np.arange(-50, 20_000)
    drawn = Split("key", SHARES).assign(keys)
    np.testing.assert_allclose(np.bincount(drawn) / len(keys), SHARES, atol=0.01)
    np.testing.assert_array_equal(Split("key", SHARES).assign(keys[::-1].astype(str)), drawn[::-1])
    agreement_by_chance = sum(share**2 for share in SHARES)
    assert abs(np.mean(Split("key", SHARES, seed=1).assign(keys) == drawn) - agreement_by_chance) < 0.02


def test_keys_beyond_the_shares_get_the_next_index():
    assert set(Split("key", (0.3, 0, 0.3)).assign(np.arange(100))) == {0, 2, 3}


def test_a_new_vertex_moves_no_other_and_the_unlabelled_are_in_no_split(tmp_path):
    def splits(name, extra_row):
        rows = "".join(f"{key},{'' if key == 7 else key % 2}\n" for key in range(200))
        nodes = write_text(tmp_path / f"{name}.csv", f"id,label\n{extra_row}{rows}")
        edges = write_text(tmp_path / "edges.csv", "src,dst\n0,1\n")
        tfcurva.import_graph(tmp_path / name, edges=edges, nodes=nodes, split_by_key=True)
        graph = tfcurva.open_graph(tmp_path / name)
        return {split: set(map(str, graph.keys(graph.split(split)))) - {"new"} for split in graph.splits}

    yesterday = splits("yesterday", "")
    assert splits("today", "new,1\n") == yesterday
    assert set.union(*yesterday.values()) == set(map(str, range(200))) - {"7"}
    assert min(map(len, yesterday.values())) > 10
