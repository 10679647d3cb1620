"""`--dtype=int8`. The reference decodes the files as docs/internals/store-format.md describes them."""

import json

import numpy as np
import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st
from support import RawStore, write_text

import tfcurva
from tfcurva.cli.main import main
from tfcurva.store.rounding import encoded, fit_rounding

COUNT = 6000
WIDE = ("heavy", "zip", "gaps")


@pytest.fixture(scope="module")
def columns():
    random = np.random.default_rng(0)
    normal = random.standard_normal((4, COUNT))
    columns = {
        "normal": normal[0],
        "heavy": np.exp(3 * normal[1]),
        "far_from_zero": 5000 + normal[1],
        "outlier": np.r_[1e9, normal[2, 1:]],
        "sparse": np.where(random.random(COUNT) < 0.1, random.uniform(-0.3, 1, COUNT), 0),
        "zip": random.integers(10_000, 99_999, COUNT),
        "rare": np.arange(COUNT) == 77,
        "pixel": random.integers(256, size=COUNT),
        "gaps": np.where(random.random(COUNT) < 0.6, 0, 1000 + normal[3]),
        "constant": np.full(COUNT, 0.37),
        "tiny": normal[3] * 1e-12,
    }
    return {name: values.astype(np.float32) for name, values in columns.items()}


@pytest.fixture(scope="module", params=["import", "pack"])
def rounded(request, columns, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rounding")
    arrays = {"edge_index": [[0], [1]], "feat": np.stack(list(columns.values()), 1)}
    if request.param == "import":
        report = tfcurva.import_graph(folder / "store", arrays=arrays, dtype="int8")
    else:
        tfcurva.import_graph(folder / "exact", arrays=arrays)
        report = tfcurva.pack(folder / "exact", folder / "store", dtype="int8", memory="1MB")
    rows = tfcurva.RingEngine(folder / "store").read_features(np.arange(COUNT))
    return folder / "store", report["rounding"]["feature"], dict(zip(columns, rows.T, strict=True))


def decoded(store):
    raw = RawStore(store)
    feature = raw.manifest["vertex_types"][0]["features"]["feature"]
    column = raw.manifest["files"][feature["values"]]
    how, width = column["rounding"], column["width"]
    row = np.dtype([("codes", np.int8, (width,)), ("wide", np.float32, (len(how["wide"]),))])
    groups = np.fromfile(store / feature["values"], np.uint8).reshape(-1, column["group_bytes"])
    rows = groups[:, : column["group_rows"] * row.itemsize].copy().view(row).reshape(-1)[: column["rows"]]
    values = rows["codes"] * np.float32(how["steps"]) + np.float32(how["centres"])
    values[:, how["wide"]] = rows["wide"]
    return values[raw.array(feature["row_of_vertex"])[:, 0]] if "row_of_vertex" in feature else values


def test_every_reader_gives_the_documented_values(rounded):
    store, _, read = rounded
    expected, ids = decoded(store), np.arange(COUNT)
    np.testing.assert_array_equal(np.stack(list(read.values()), 1), expected)
    tfcurva.start_service(store, memory="60KB")
    for width, dtype in ((0, tf.float64), (2, tf.float32)):
        (rows,) = tfcurva.ops.get_pod_feature([ids], ["feature"], [width], [dtype])
        np.testing.assert_array_equal(rows, expected[:, : width or None])
    with pytest.raises(tfcurva.InputError, match="stored as floats"):
        tfcurva.ops.get_pod_feature([ids], ["feature"], [0], [tf.int64])


def test_columns_that_would_lose_much_stay_exact_and_an_outlier_ruins_nothing(rounded, columns):
    _, report, read = rounded
    assert report["wide_columns"] == [str(list(columns).index(name)) for name in WIDE]
    for name in (*WIDE, "rare", "pixel", "constant"):
        np.testing.assert_array_equal(read[name], columns[name])
    for name, spread in {"normal": 1, "far_from_zero": 1, "outlier": 1, "sparse": 0.3, "tiny": 1e-12}.items():
        assert np.abs(read[name] - columns[name])[1:].max() < 0.025 * spread, name
    assert read["outlier"][0] == read["outlier"].max() and report["clipped"] == 1
    np.testing.assert_array_equal(read["sparse"][columns["sparse"] == 0], 0)


def test_the_error_that_is_told_is_the_error_that_is_made(tmp_path, capsys):
    exact = tfcurva.generate(tmp_path / "exact", vertices=3000, dim=64)
    main(["generate", f"--out={tmp_path / 'narrow'}", "--vertices=3000", "--dim=64", "--dtype=int8"])
    told = tfcurva.info(tmp_path / "narrow")
    rows, narrow = (tfcurva.RingEngine(tmp_path / name).read_features(range(3000)) for name in ("exact", "narrow"))
    made = np.mean(np.sqrt(np.mean((rows - narrow) ** 2, 0)) / rows.std(0))
    assert told["rounding"]["feature"]["mean_error"] == pytest.approx(made, rel=0.05)
    assert f"feature in 8 bits: 64 columns, with an error of {made:.1%}"[:-2] in capsys.readouterr().out
    assert exact["bytes"] - told["bytes"] == 3000 * 64 * 3
    assert RawStore(tmp_path / "exact").edges() == RawStore(tmp_path / "narrow").edges()


@given(st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=1, max_size=30))
def test_any_values_come_back_within_half_a_step(values):
    rows = np.zeros((len(values), 4), np.float32)
    rows[:, 0] = values
    rounding = fit_rounding("x", [rows], len(rows))
    (stored,) = encoded([rows], rounding)
    errors = np.abs(rounding.decode(stored)[:, 0].astype(np.float64) - rows[:, 0])
    assert errors.max() <= 0.51 * rounding.steps[0] + 3e-7 * np.abs(rows).max() * bool(rounding.steps[0])


def test_a_table_names_its_wide_columns_and_models_pick_columns_by_name(tmp_path, capsys):
    random = np.random.default_rng(0)
    values = np.c_[random.standard_normal((300, 2)), np.exp(5 * random.standard_normal(300)), random.random(300)]
    lines = [f"{number}," + ",".join(map(str, row)) for number, row in enumerate(values)]
    nodes = write_text(tmp_path / "nodes.csv", "\n".join(["id,a,b,amount,c", *lines]))
    edges = write_text(tmp_path / "edges.csv", "src,dst\n0,1\n")
    main(["import", f"--nodes={nodes}", f"--edges={edges}", "--dtype=int8", f"--out={tmp_path / 'store'}"])
    assert "1 more would lose too much, and stay float32: amount" in capsys.readouterr().out
    (batch,) = tfcurva.numpy_batches(tmp_path / "store", fanouts=[1], features=["b", "amount"], shuffle=False)
    np.testing.assert_array_equal(batch["dense"], decoded(tmp_path / "store")[:, 1:3])


def test_a_feature_that_would_not_shrink_stays_float32_in_a_store_of_version_1(columns, tmp_path, caplog):
    rows = np.stack([columns[name] for name in WIDE], 1)
    assert "rounding" not in tfcurva.import_graph(
        tmp_path / "s", arrays={"edge_index": [[0], [1]], "feat": rows}, dtype="int8"
    )
    assert "stays float32" in caplog.text and RawStore(tmp_path / "s").manifest["version"] == 1
    np.testing.assert_array_equal(RawStore(tmp_path / "s").feature(), rows)


def test_packing_again_rounds_no_further_and_can_widen(rounded, tmp_path):
    store, report, _ = rounded
    for dtype in (None, "int8"):
        assert tfcurva.pack(store, tmp_path / "again", dtype=dtype, overwrite=True)["rounding"]["feature"] == report
        np.testing.assert_array_equal(decoded(tmp_path / "again"), decoded(store))
    tfcurva.pack(store, tmp_path / "wide", dtype="float32")
    np.testing.assert_array_equal(tfcurva.RingEngine(tmp_path / "wide").read_features(range(COUNT)), decoded(store))
    assert "requires" not in RawStore(tmp_path / "wide").manifest


def test_a_reader_of_version_1_is_warned_off(rounded):
    """The first release refuses every other version."""
    manifest = json.loads((rounded[0] / "manifest.json").read_text())
    assert (manifest["version"], manifest["requires"]) == (2, ["scaled8"])
