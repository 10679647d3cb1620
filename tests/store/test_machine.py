"""Mounts, control groups and file systems as other machines have them, under stand-ins."""

import errno
import json
import os
import stat
import sys
from pathlib import Path

import pytest
from support import write_text

import tfcurva
from tfcurva.store import directory, memory, mounts
from tfcurva.training.local_cluster import run_cluster

GIB = 1 << 30


def fail(code):
    raise OSError(code, os.strerror(code))


def import_path(out, length, **options):
    tfcurva.import_graph(out, arrays={"edge_index": [range(length), range(1, length + 1)]}, **options)


def mount(monkeypatch, tmp_path, point, file_system):
    escaped = str(point).replace(" ", r"\040")
    table = f"1 0 8:1 / / rw shared:1 - ext4 /dev/sda1 rw\n2 1 8:1 /data {escaped} rw - {file_system} none rw\n"
    monkeypatch.setattr(mounts, "_MOUNT_TABLE", write_text(tmp_path / "mountinfo", table))


@pytest.fixture
def volume(tmp_path, monkeypatch):
    """An empty mount point. The kernel refuses to rename it, or to rename anything into it from outside."""
    point, rename = tmp_path / "a volume", os.rename
    point.mkdir()
    mount(monkeypatch, tmp_path, point, "ext4")

    def rename_within_a_mount(source, target):
        if point in (Path(source), Path(target)):
            fail(errno.EBUSY)
        if Path(source).is_relative_to(point) != Path(target).is_relative_to(point):
            fail(errno.EXDEV)
        rename(source, target)

    monkeypatch.setattr(os, "rename", rename_within_a_mount)
    return point


@pytest.mark.parametrize("own_folders", [[], ["lost+found"]])
def test_a_store_is_written_and_replaced_on_a_mount_point(volume, tmp_path, own_folders):
    for name in own_folders:
        (volume / name).mkdir()
    tfcurva.generate(volume, vertices=50, degree=2, dim=2)
    with pytest.raises(tfcurva.InputError, match="--overwrite"):
        import_path(volume, 3)
    import_path(volume, 3, overwrite=True)
    import_path(tmp_path / "plain", 3)
    tfcurva.verify(volume)
    assert sorted(os.listdir(volume)) == sorted(os.listdir(tmp_path / "plain") + own_folders)


def test_other_files_on_a_mount_point_are_never_overwritten(volume):
    write_text(volume / "notes.txt", "mine")
    with pytest.raises(tfcurva.InputError, match="not a tfcurva store"):
        import_path(volume, 3, overwrite=True)
    assert os.listdir(volume) == ["notes.txt"]


def test_a_file_that_is_a_mount_point_is_written_in_place(tmp_path, monkeypatch):
    file = write_text(tmp_path / "scores.json", "old")
    monkeypatch.setattr(os, "replace", lambda *_: fail(errno.EBUSY))
    directory.write_json(file, [1])
    assert (json.loads(file.read_text()), os.listdir(tmp_path)) == ([1], ["scores.json"])


def refuse_to_sync_directories(monkeypatch, code):
    fsync = os.fsync
    monkeypatch.setattr(os, "fsync", lambda file: fail(code) if stat.S_ISDIR(os.fstat(file).st_mode) else fsync(file))


@pytest.mark.parametrize("code", [errno.EINVAL, errno.EOPNOTSUPP])
def test_a_file_system_that_cannot_sync_directories_keeps_what_was_written(tmp_path, monkeypatch, code):
    refuse_to_sync_directories(monkeypatch, code)
    import_path(tmp_path / "store", 3)
    directory.write_json(tmp_path / "run.json", 7)
    assert (tfcurva.info(tmp_path / "store")["num_edges"], (tmp_path / "run.json").read_text()) == (3, "7")


def test_a_sync_that_fails_is_an_error(tmp_path, monkeypatch):
    refuse_to_sync_directories(monkeypatch, errno.EIO)
    with pytest.raises(OSError, match="Input/output"):
        import_path(tmp_path / "store", 3)


def test_scratch_in_memory_is_warned_of_once(tmp_path, monkeypatch, caplog):
    mount(monkeypatch, tmp_path, tmp_path / "shm", "tmpfs")
    (tmp_path / "link").symlink_to(tmp_path / "shm")
    memory.warn_if_in_memory(tmp_path / "shm2")
    assert not caplog.text
    memory.warn_if_in_memory(tmp_path / "link" / "scratch")
    memory.warn_if_in_memory(tmp_path / "shm" / "scratch")
    assert caplog.text.count("shm/scratch is on a tmpfs") == 1


def test_the_real_mount_table_is_read(tmp_path):
    assert mounts.file_system_of(Path("/proc/sys")) == "proc"
    assert mounts.is_mount_point(Path("/proc")) and not mounts.is_mount_point(tmp_path)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Has 48 GiB free, and this process holds 1 GiB in the control group /jobs/one."""
    files = {"proc/meminfo": f"MemAvailable: {48 << 20} kB\n", "proc/self/cgroup": "0::/jobs/one\n"}
    for group in ("jobs", "jobs/one"):
        files[f"sys/fs/cgroup/{group}/memory.stat"] = f"anon {GIB}\nfile {9 * GIB}\n"
        files |= {f"sys/fs/cgroup/{group}/memory.{limit}": "max\n" for limit in ("max", "high")}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        write_text(tmp_path / name, text)
    monkeypatch.setattr(memory, "_ROOT", tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    ("limits", "expected"),
    [({}, 24), ({"one/memory.high": 5, "one/memory.max": 9}, 2), ({"one/memory.max": 9}, 4), ({"memory.high": 3}, 1)],
)
def test_the_default_memory_is_half_of_what_the_tightest_limit_leaves(machine, limits, expected):
    for name, size in limits.items():
        write_text(machine / "sys/fs/cgroup/jobs" / name, f"{size * GIB}\n")
    assert memory.memory_bytes(None) == expected * GIB


@pytest.mark.parametrize(("role", "index", "expected"), [("worker", 0, 8), ("worker", 2, 24), ("evaluator", 0, 24)])
def test_tasks_on_one_host_share_the_default_memory(machine, monkeypatch, role, index, expected):
    cluster = {"chief": ["a:1"], "worker": ["a:2", "a:3", "b:1"], "ps": ["a:4", "b:2"]}
    monkeypatch.setenv("TF_CONFIG", json.dumps({"cluster": cluster, "task": {"type": role, "index": index}}))
    assert (memory.memory_bytes(None), memory.memory_bytes("1GiB")) == (expected * GIB, GIB)


@pytest.mark.parametrize(("own_setting", "growth"), [({}, "true"), ({"TF_FORCE_GPU_ALLOW_GROWTH": "false"}, "false")])
def test_local_tasks_share_the_memory_and_the_gpu(machine, monkeypatch, own_setting, growth):
    code = """
import os, sys
with open(f"{sys.argv[1]}/task{os.getpid()}", "w") as file:
    print(os.environ["TF_FORCE_GPU_ALLOW_GROWTH"], os.environ["TF_CONFIG"], file=file)
"""
    monkeypatch.delenv("TF_FORCE_GPU_ALLOW_GROWTH", raising=False)
    for name, value in own_setting.items():
        monkeypatch.setenv(name, value)
    run_cluster([sys.executable, "-c", code, str(machine)], workers=2, evaluator=True)
    shares = []
    for task in machine.glob("task*"):
        setting, config = task.read_text().split(" ", 1)
        monkeypatch.setenv("TF_CONFIG", config)
        shares.append((setting, memory.memory_bytes(None)))
    assert shares == [(growth, 8 * GIB)] * 3
