import shutil

import numpy as np
import pytest
from support import RawStore, write_text

import tfcurva

STAGES = """
import shutil
stage = {
    "import": lambda: tfcurva.import_graph("out", edges="edges.csv", overwrite=True),
    "rewire": lambda: tfcurva.rewire(store, "out", loops=3, overwrite=True),
    "pack": lambda: tfcurva.pack(store, "out", fanouts=[2], batch_size=8, memory="4MB", overwrite=True),
}[sys.argv[2]]
"""


@pytest.fixture(params=["import", "rewire", "pack"])
def stage(request, tmp_path):
    write_text(tmp_path / "edges.csv", "".join(f"{i},{i * i % 997}\n" for i in range(5000)))
    return request.param


def test_a_kill_at_any_step_leaves_a_whole_store_or_none(child, stage, tmp_path):
    code = """
import itertools
for step in itertools.count():
    if (worker := os.fork()) == 0:
        steps, sync = itertools.count(), os.fsync
        os.fsync = lambda file: os.kill(os.getpid(), signal.SIGKILL) if next(steps) == step else sync(file)
        stage()
        os._exit(0)
    status = os.waitpid(worker, 0)[1]
    print(status, os.path.exists("out") and tfcurva.verify("out") is None, len(os.listdir()))
    if status == 0:
        break
"""
    rounds = [line.split() for line in child(STAGES + code, stage).stdout.splitlines()]
    assert rounds[0] == ["9", "False", "3"] and rounds[-2:] == [["9", "True", "3"], ["0", "True", "2"]]
    # A kill leaves a lock and a folder, and each run clears what the last one left.
    assert all(entry == ["9", "False", "3"] for entry in rounds[:-2])


@pytest.mark.parametrize("layout", ["alone", "beside notes", "on a volume"])
@pytest.mark.parametrize("stop", ["kill", "error"])
def test_a_stop_at_any_move_keeps_the_old_store_or_the_new(child, layout, stop):
    code = """
import itertools
layout, stop = sys.argv[2:]
def write(length, **options):
    tfcurva.import_graph("out", arrays={"edge_index": [range(length), range(1, length + 1)]}, **options)
def stopping(source, target, moves=itertools.count(), rename=os.rename):
    if next(moves) == step:
        os.kill(os.getpid(), signal.SIGKILL) if stop == "kill" else os.close(-1)
    rename(source, target)

write(3)
if layout != "alone":
    os.mkdir("out/notes" if layout == "beside notes" else "out/lost+found")
names = sorted(os.listdir("out"))
for step in itertools.count():
    if (worker := os.fork()) == 0:
        os.rename = stopping
        try:
            tfcurva.generate("out", vertices=9, degree=1, dim=1, overwrite=True)
        finally:
            os._exit(sys.exc_info()[0] is not None)
    if os.waitpid(worker, 0)[1] == 0:
        break
    if stop == "kill":
        try:  # The next writer puts the old store back, even one that is then refused.
            write(5)
        except tfcurva.InputError as error:
            assert "already holds a store" in str(error)
    tfcurva.verify("out")
    if tfcurva.info("out")["num_vertices"] == 9:
        break
    assert sorted(os.listdir("out")) == names and os.listdir() == ["out"]
print(step, tfcurva.info("out")["num_vertices"])
"""
    steps, vertices = map(int, child(code, layout, stop).stdout.split())
    assert steps >= (3 if layout == "alone" else 8) and vertices == 9


def test_a_full_disk_is_named_and_the_old_store_stays(child, stage, tmp_path):
    code = """
stage()
before = open("out/manifest.json").read()
for room in (0, 5000, 15_000):
    os.environ.update(FAULT="ENOSPC", ROOM=str(room))
    try:
        stage()
    except OSError as error:
        del os.environ["FAULT"]
        print(error, flush=True)
    tfcurva.verify("out")
    assert open("out/manifest.json").read() == before and sorted(os.listdir()) == ["edges.csv", "out"]
"""
    errors = child(STAGES + code, stage).stdout.splitlines()
    assert len(errors) == 3 and all("No space left on device, so" in error for error in errors)


def test_a_limit_on_open_files_is_named_and_leaves_no_store(child, stage):
    code = """
stage()
most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
for limit in (*range(4, 14, 2), 64):
    shutil.rmtree("out", ignore_errors=True)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, most))
    try:
        stage()
        outcome = "written"
    except OSError as error:
        outcome = "refused" if "Too many open files" in str(error) else error
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    assert tfcurva.verify("out") is None if os.path.exists("out") else outcome != "written"
    print(outcome)
"""
    assert set(child(STAGES + code, stage).stdout.splitlines()) == {"refused", "written"}


def test_verify_finds_every_flipped_byte(tmp_path):
    tfcurva.import_graph(tmp_path, arrays={"edge_index": [[0], [1]], "weight": [0.5], "feat": np.eye(2)})
    for file in tmp_path.iterdir():
        clean = file.read_bytes()
        for place, byte in enumerate(clean):
            for changed in {byte ^ 1 << place % 8, ord("e") if byte == ord(".") else byte ^ 0xFF}:
                file.write_bytes(clean[:place] + bytes([changed]) + clean[place + 1 :])
                with pytest.raises(tfcurva.StoreError):
                    tfcurva.verify(tmp_path)
        file.write_bytes(clean)
    tfcurva.verify(tmp_path)


@pytest.mark.parametrize("file", ["edges0.offsets.bin", "edges0.neighbors.bin"])
@pytest.mark.parametrize("run", [tfcurva.pack, tfcurva.rewire])
def test_a_corrupt_topology_stops_each_stage(store, tmp_path, run, file):
    copy = shutil.copytree(store, tmp_path / "copy")
    values = RawStore(copy).array(file)
    values[len(values) // 2] = 2**31
    values.tofile(copy / file)
    with pytest.raises(tfcurva.StoreError, match=r"corrupt|damaged"):
        run(copy, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_the_doctor_reports_and_leaves_nothing(tmp_path, store):
    report = tfcurva.doctor(tmp_path, size="8MiB")
    assert report["io_uring"] == (tfcurva.open_graph(store).reader == "io_uring")
    assert min(value for name, value in report.items() if name.endswith("per_second")) > 0
    assert not list(tmp_path.iterdir())


def test_ctrl_c_inside_a_query_ends_the_import_and_leaves_nothing(child, tmp_path):
    code = """
from tfcurva.cli.main import main
from tfcurva.prepare.formats.table_file import TableFile

def stage_for_ever(self, fields):
    self._database.run("SET threads = 8")
    threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
    self._database.run("SELECT sum(hash(range)) FROM range(1000000000000)")

signal.signal(signal.SIGINT, signal.default_int_handler)
TableFile.stage = stage_for_ever
for _ in range(8):  # Which thread takes the query is a race.
    try:
        main(["import", "--edges=edges.csv", "--out=out"])
    except SystemExit as exit:
        print(exit.code, os.listdir(), signal.getsignal(signal.SIGINT) is signal.default_int_handler)
"""
    write_text(tmp_path / "edges.csv", "0,1\n")
    assert child(code).stdout == "130 ['edges.csv'] True\n" * 8
