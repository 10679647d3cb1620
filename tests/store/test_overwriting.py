"""Replacing a store loses neither another's file nor another writer's change."""

import errno
import fcntl
import os
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from store_contents import by_keys
from support import write_text

import tfcurva
from tfcurva.prepare.pack import stage as pack_stage
from tfcurva.prepare.rewire import stage as rewire_stage
from tfcurva.store import workspace
from tfcurva.store.writer import StoreWriter

STAGES = {
    "import": lambda store, out: tfcurva.import_graph(out, edges="edges.csv", nodes="nodes.csv", overwrite=True),
    "generate": lambda store, out: tfcurva.generate(out, vertices=20, degree=2, dim=2, overwrite=True),
    "update": lambda store, out: tfcurva.update(store, out, nodes="changed.csv", edges="added.csv", overwrite=True),
    "pack": lambda store, out: tfcurva.pack(store, out, neighbor_mean=True, overwrite=True),
    "rewire": lambda store, out: tfcurva.rewire(store, out, loops=1, overwrite=True),
}


@pytest.fixture(autouse=True)
def shop(tmp_path, monkeypatch):
    """A path of 1,500 vertices, whose feature is long enough for an update to share its first page."""
    monkeypatch.chdir(tmp_path)
    write_text(Path("nodes.csv"), "id,x\n" + "".join(f"{number},{number}.5\n" for number in range(1500)))
    write_text(Path("edges.csv"), "src,dst\n" + "".join(f"{number},{number + 1}\n" for number in range(1499)))
    write_text(Path("changed.csv"), "id,x\n1,-7.5\n")
    write_text(Path("added.csv"), "src,dst\n0,5\n")
    tfcurva.import_graph("shop", edges="edges.csv", nodes="nodes.csv", undirected=True)


def before_the_first_call(monkeypatch, owner, name, action):
    original = getattr(owner, name)

    def first(*args, **kwargs):
        monkeypatch.setattr(owner, name, original)
        action()
        return original(*args, **kwargs)

    monkeypatch.setattr(owner, name, first)


def hidden_names():
    return [path.name for pattern in (".*", "*.replaced-*", "shop/.*") for path in Path().glob(pattern)]


@pytest.mark.parametrize("stage", STAGES)
def test_only_the_stores_own_files_are_replaced(stage):
    others = {"notes.txt": "mine", "runs/a/run.json": "{}", "edges0.backup.bin": "mine too"}
    for name, text in others.items():
        Path("shop", name).parent.mkdir(parents=True, exist_ok=True)
        Path("shop", name).write_text(text)
    STAGES[stage]("shop", "apart")
    STAGES[stage]("shop", "shop")
    tfcurva.verify("shop")
    assert {name: Path("shop", name).read_text() for name in others} == others
    assert set(os.listdir("shop")) == {*os.listdir("apart"), "notes.txt", "runs", "edges0.backup.bin"}
    assert hidden_names() == []


def test_a_store_with_a_damaged_manifest_is_replaced_and_other_files_stay():
    os.truncate("shop/manifest.json", 100)
    write_text(Path("shop/notes.txt"), "mine")
    for out in ("shop", "apart"):
        tfcurva.import_graph(out, edges="added.csv", overwrite=True)
    assert set(os.listdir("shop")) == {*os.listdir("apart"), "notes.txt"}


def test_the_current_directory_is_replaced_in_place(monkeypatch):
    monkeypatch.chdir("shop")
    assert tfcurva.update(".", ".", edges="../added.csv", overwrite=True)["num_edges"] == 2 * 1500


def test_anothers_file_with_the_name_of_a_new_one_is_refused():
    write_text(Path("shop/vertices0.rows.bin"), "mine")
    with pytest.raises(tfcurva.InputError, match=r"vertices0\.rows\.bin is not tfcurva's"):
        STAGES["pack"]("shop", "shop")
    tfcurva.verify("shop")
    assert Path("shop/vertices0.rows.bin").read_text() == "mine"


@pytest.mark.parametrize("stage", STAGES)
def test_files_that_nfs_keeps_while_they_are_open_fail_no_command(stage, monkeypatch):
    unlink = os.unlink

    def as_nfs_does(path, *, dir_fd=None):
        full = Path(os.path.realpath(path if dir_fd is None else f"/proc/self/fd/{dir_fd}/{path}"))
        if str(full) in map(os.path.realpath, Path("/proc/self/fd").iterdir()) and "lock" not in full.name:
            full.rename(full.with_name(f".nfs{full.stat().st_ino:x}"))
        else:
            unlink(full)

    commit = StoreWriter.commit

    def with_a_scratch_file_open(writer):
        with (writer.scratch / "rows").open("w"):
            commit(writer)

    STAGES[stage]("shop", "apart")
    with monkeypatch.context() as patch, open("shop/edges0.neighbors.bin"):
        patch.setattr(os, "unlink", as_nfs_does)
        patch.setattr(StoreWriter, "commit", with_a_scratch_file_open)
        STAGES[stage]("shop", "shop")
    assert sorted(os.listdir("shop")) == sorted(os.listdir("apart")) and hidden_names()
    STAGES["generate"]("shop", "shop")
    assert hidden_names() == []


def test_two_updates_of_one_store_take_turns_and_keep_both_changes(monkeypatch):
    waits, second = threading.Event(), []
    monkeypatch.setattr(workspace, "warn", lambda text, *_: "waits" in text and waits.set())
    with ThreadPoolExecutor(1) as pool:

        def start_the_second():
            second.append(pool.submit(tfcurva.update, "shop", "shop", edges="added.csv", overwrite=True))
            assert waits.wait(60)

        STAGES["update"]("shop", "both")
        before_the_first_call(monkeypatch, StoreWriter, "add_vertex_type", start_the_second)
        tfcurva.update("shop", "shop", nodes="changed.csv", overwrite=True)
        second[0].result()
    assert by_keys(Path("shop")) == by_keys(Path("both")) and hidden_names() == []


def test_without_locks_the_later_of_two_writers_is_refused(monkeypatch):
    def refuse(*_):
        raise OSError(errno.ENOLCK, "No locks available")

    monkeypatch.setattr(fcntl, "flock", refuse)
    before_the_first_call(monkeypatch, StoreWriter, "add_vertex_type", lambda: STAGES["generate"]("shop", "shop"))
    with pytest.raises(tfcurva.InputError, match="was replaced while this command ran"):
        STAGES["update"]("shop", "shop")
    tfcurva.verify("shop")
    assert tfcurva.info("shop")["num_vertices"] == 20


@pytest.mark.parametrize(("stage", "module"), [("pack", pack_stage), ("rewire", rewire_stage)])
def test_a_stage_does_not_undo_a_change_that_came_before_its_turn(stage, module, monkeypatch):
    before_the_first_call(monkeypatch, module, "write_store", lambda: STAGES["update"]("shop", "shop"))
    with pytest.raises(tfcurva.InputError, match="has changed since it was opened"):
        STAGES[stage]("shop", "shop")
    assert tfcurva.info("shop")["num_edges"] == 2 * 1500


@pytest.mark.parametrize("stage", ["update", "pack", "rewire"])
def test_a_stage_ends_on_the_store_that_it_opened(stage, monkeypatch):
    STAGES["update"]("shop", "shop")
    STAGES[stage]("shop", "undisturbed")
    moment = "add_vertex_type" if stage == "update" else "carry_over"
    before_the_first_call(monkeypatch, StoreWriter, moment, lambda: STAGES["generate"]("shop", "shop"))
    STAGES[stage]("shop", "next")
    tfcurva.verify("next")
    assert Path("next/manifest.json").read_text() == Path("undisturbed/manifest.json").read_text()


@pytest.mark.parametrize("stage", ["update", "pack", "rewire"])
def test_a_store_of_symbolic_links_gives_one_of_files(stage):
    Path("data/monday").mkdir(parents=True)
    for file in Path("shop").iterdir():
        Path("data/monday", file.name).symlink_to(f"../../shop/{file.name}")
    STAGES[stage]("data/monday", "tuesday")
    assert any(file.stat().st_nlink == 2 for file in Path("tuesday").iterdir())
    STAGES["generate"]("data/monday", "data/monday")
    tfcurva.verify("shop")
    shutil.rmtree("shop")
    tfcurva.verify("tuesday")
