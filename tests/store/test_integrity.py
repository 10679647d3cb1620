import json
import os
import shutil

import numpy as np
import pytest
import xxhash
from support import TINY_MEMORY, RawStore

import tfcurva
from tfcurva.store.edge_writer import EdgeChunk
from tfcurva.store.writer import write_store


@pytest.fixture
def copy(store, tmp_path):
    return shutil.copytree(store, tmp_path / "copy")


def overwrite_bytes(path, offset, data):
    with path.open("r+b") as file:
        file.seek(offset)
        file.write(data)


def edit_manifest(store, edit):
    body = RawStore(store).manifest
    del body["xxh3"]
    edit(body)
    body["xxh3"] = xxhash.xxh3_128_hexdigest(json.dumps(body, sort_keys=True).encode())
    (store / "manifest.json").write_text(json.dumps(body))


def test_each_truncated_or_missing_file_is_named(store, tmp_path):
    for file in store.iterdir():
        copy = shutil.copytree(store, tmp_path / file.name)
        os.truncate(copy / file.name, file.stat().st_size - 1)
        with pytest.raises(tfcurva.StoreError, match=f"{file.name} is truncated"):
            tfcurva.open_graph(copy)
        (copy / file.name).unlink()
        with pytest.raises(tfcurva.StoreError, match=file.name):
            tfcurva.open_graph(copy)


@pytest.mark.parametrize("manifest", [None, b"", b"[]", b'{"format": "other"}', b"\xff\xfe\x00"])
def test_a_foreign_directory_is_named(tmp_path, manifest):
    if manifest is not None:
        (tmp_path / "manifest.json").write_bytes(manifest)
    with pytest.raises(tfcurva.StoreError, match=f"{tmp_path}.* not a tfcurva"):
        tfcurva.open_graph(tmp_path)


def test_a_newer_version_names_both_versions(copy):
    edit_manifest(copy, lambda body: body.update(version=99))
    with pytest.raises(tfcurva.StoreError, match=r"version 99.*version 1"):
        tfcurva.open_graph(copy)


def test_something_newer_that_a_store_requires_is_named(copy):
    edit_manifest(copy, lambda body: body.update(version=2, requires=["scaled8", "segments"]))
    with pytest.raises(tfcurva.StoreError, match=r"uses 'segments'.*Upgrade"):
        tfcurva.open_graph(copy)


def test_an_edited_manifest_is_refused(copy):
    manifest = copy / "manifest.json"
    manifest.write_text(manifest.read_text().replace('"count":300', '"count":301'))
    with pytest.raises(tfcurva.StoreError, match="checksum"):
        tfcurva.open_graph(copy)


def test_a_column_that_this_release_does_not_know_is_passed_over(copy):
    edit_manifest(copy, lambda body: body["edge_types"][0].update(times="edges0.neighbors.bin"))
    assert tfcurva.open_graph(copy).num_edges == 3000


@pytest.mark.parametrize("field", ["rows", "width", "group_rows", "group_bytes"])
@pytest.mark.parametrize("value", [0, -1, 2**62])
def test_an_impossible_shape_is_an_error(copy, field, value):
    edit_manifest(copy, lambda body: body["files"]["edges0.offsets.bin"].update({field: value}))
    with pytest.raises(tfcurva.InputError):
        tfcurva.open_graph(copy)


def test_verify_names_the_file_with_a_flipped_bit(copy):
    tfcurva.verify(copy)
    for file in copy.glob("*.bin"):
        last = file.read_bytes()[-1]
        overwrite_bytes(file, file.stat().st_size - 1, bytes([last ^ 1]))
        with pytest.raises(tfcurva.StoreError, match=file.name):
            tfcurva.verify(copy)


@pytest.mark.parametrize("memory", [TINY_MEMORY, "8MiB"])
@pytest.mark.parametrize("file", ["edges0.offsets.bin", "edges0.neighbors.bin"])
def test_a_corrupt_index_is_an_error_and_not_a_stray_read(copy, memory, file):
    overwrite_bytes(copy / file, 8, b"\xfe" * 8)
    with pytest.raises(tfcurva.StoreError, match=f"{file} is corrupt"):
        tfcurva.RingEngine(copy, memory=memory).sample_batch(np.arange(300), [3000], 0)


def test_a_file_truncated_after_opening_is_an_error_and_the_engine_goes_on(copy, reader, arrays):
    engine = tfcurva.RingEngine(copy, memory=TINY_MEMORY, reader=reader)
    os.truncate(copy / "vertices0.feature0.bin", 1000)
    with pytest.raises(tfcurva.StoreError, match=r"feature0\.bin is truncated"):
        engine.read_features(np.arange(300))
    np.testing.assert_array_equal(engine.read_features([1]), arrays["feat"][[1]])


def test_a_store_is_replaced_only_on_request(copy):
    old = tfcurva.open_graph(copy)
    with pytest.raises(tfcurva.InputError, match="--overwrite"):
        tfcurva.generate(copy, vertices=10)
    tfcurva.generate(copy, vertices=10, overwrite=True)
    assert (old.num_vertices, tfcurva.open_graph(copy).num_vertices) == (300, 10)
    assert [path.name for path in copy.parent.iterdir()] == ["copy"]


def test_a_directory_that_is_not_a_store_is_never_replaced(tmp_path):
    (tmp_path / "thesis.tex").write_text("years of work")
    with pytest.raises(tfcurva.InputError, match="not a tfcurva store"):
        tfcurva.generate(tmp_path, overwrite=True)
    assert (tmp_path / "thesis.tex").exists()


def test_a_failed_write_leaves_the_old_store_and_nothing_else(copy):
    with pytest.raises(ValueError, match="sorted"), write_store(copy, made_by={}, overwrite=True) as writer:
        writer.add_vertex_type("vertex", range(2), keys_are_ids=True)
        writer.add_edge_type("edge", [EdgeChunk(np.array([1, 0]), np.array([0, 1]))])
    tfcurva.verify(copy)
    assert [path.name for path in copy.parent.iterdir()] == ["copy"]


def test_weights_and_offsets_carry_across_chunks(tmp_path):
    sources, targets = np.array([2, 2, 2, 5, 5]), np.array([0, 1, 1, 0, 3])
    weights = np.array([1e9, 2, 4, 1e-9, 3e-9], np.float32)
    with write_store(tmp_path / "store", made_by={}) as writer:
        writer.add_vertex_type("vertex", range(7), keys_are_ids=True)
        chunks = [EdgeChunk(sources[part], targets[part], weights[part]) for part in map(slice, (0, 2, 4), (2, 4, 5))]
        writer.add_edge_type("edge", chunks, weighted=True)
    raw, exact = RawStore(tmp_path / "store"), weights.astype(np.float64)
    assert raw.edges() == list(zip(sources, targets, weights, strict=True))
    assert raw.array("edges0.cumulative_weights.bin")[:, 0].tolist() == [*exact[:3].cumsum(), *exact[3:].cumsum()]
    np.testing.assert_allclose(raw.array("edges0.weight_offsets.bin")[:, 0], [0, *[1e9 + 6] * 4])
