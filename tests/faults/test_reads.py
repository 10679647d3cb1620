import pytest


@pytest.mark.parametrize("fault", ["EINTR", "EAGAIN", "short"])
def test_a_passing_fault_changes_no_byte(child, reader, fault):
    if (fault, reader) == ("short", "io_uring"):
        pytest.skip("both readers hand short reads to the same code, and only pread's can be cut from outside")
    code = """
clean = read(engine(sys.argv[2]))
os.environ["FAULT"] = sys.argv[3]
print(read(engine(sys.argv[2])) == clean, injected() > 0)
"""
    assert child(code, reader, fault).stdout.split() == ["True", "True"]


def test_an_io_error_names_the_file_and_the_engine_goes_on(child):
    code = """
clean, reader = read(engine("pread")), engine("pread")
os.environ["FAULT"] = "EIO"
try:
    read(reader)
except OSError as error:
    print(error)
del os.environ["FAULT"]
print(read(reader) == clean)
"""
    error, recovered = child(code).stdout.splitlines()
    assert ".bin: Input/output error" in error and recovered == "True"


def test_a_sweep_survives_passing_faults_and_names_lasting_ones(child):
    code = """
import shutil
from tfcurva.batching.loaders import BatchRequest
from tfcurva.batching.runs import stream_batches
from tfcurva.batching.seeds import PipelineOptions, VertexSeeds
from tfcurva.kernels import _engine

def epoch(fault, path=store, then=lambda: None, reader="pread", room=100_000):
    os.environ.update(FAULT=fault, ROOM=str(room))
    graph = tfcurva.open_graph(path, "3MB", plan="sweep", reader=reader, scratch=".")
    spec, seeds = BatchRequest([3]).spec(graph), VertexSeeds(graph, None, None, 32, False, True)
    options = PipelineOptions(seeds.num_batches, last_epoch=0).text(graph)
    planner = _engine.Planner(graph.description, spec.text, options)
    batches = stream_batches(planner, seeds.num_batches, lambda batch: (seeds.native.ids(0, batch), 0, batch))
    then()
    try:
        return hash(b"".join(batch["dense"].tobytes() for batch in batches)), graph.stats()["bytes_written"] > 0
    except (OSError, tfcurva.StoreError) as error:
        return str(error)

clean = epoch("")
print(clean[1], *(epoch(fault) == clean and injected() > 0 for fault in ("EINTR", "EAGAIN", "short")))
full = {epoch("") and epoch("ENOSPC", room=room) for room in (0, 10_000, 100_000, 2_000_000)}
print(epoch("EIO"), *full, sep="\\n")
os.environ["FAULT"] = ""
print(epoch("", shutil.copytree(store, "copy"), lambda: os.truncate("copy/vertices0.feature0.bin", 5_000_000)))
print(epoch("") == clean)
print(epoch("write ring", reader="auto") == clean, engine("auto").graph.reader)
"""
    result = child(code)
    passing, broken, full, truncated, recovered, without_write_ring = result.stdout.splitlines()
    assert without_write_ring == ("True io_uring" if "Writing with pwrite" in result.stderr else "True pread")
    assert (passing, recovered) == ("True True True True", "True")
    assert "Input/output error" in broken and "is truncated" in truncated
    assert "scratch file" in full and "No space left" in full


def test_with_no_locked_memory_the_bytes_are_the_same(child):
    code = """
clean = read(engine("pread"))
resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))
print(read(engine("auto")) == clean)
os.environ["FAULT"] = "memlock"  # Kernels before 5.12 count the rings against that limit.
print(read(engine("auto")) == clean, injected() > 0)
"""
    result = child(code)
    assert result.stdout.split() == ["True"] * 3 and "Reading with pread" in result.stderr


def test_each_limit_on_open_files_gives_the_bytes_or_names_the_limit(child):
    code = """
clean, (_, most) = read(engine("auto")), resource.getrlimit(resource.RLIMIT_NOFILE)
for limit in range(3, 20):
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, most))
    try:
        print(read(engine("auto")) == clean)
    except OSError as error:
        print("Too many open files" in str(error) and "refused")
"""
    assert set(child(code).stdout.split()) == {"refused", "True"}


def test_a_child_forked_with_reads_in_flight_reads_too(child):
    code = """
clean, reader = read(engine("pread")), engine("pread")
os.environ["FAULT"] = "slow"
background = threading.Thread(target=lambda: print(read(reader) == clean, flush=True))
background.start()
while not injected():
    time.sleep(0.001)
child = os.fork()
os.environ["FAULT"] = ""  # Reads had to be slow only so that some were in flight at the fork.
if child == 0:
    signal.alarm(30)
    os._exit(read(reader) != clean)
background.join()
print(os.waitpid(child, 0)[1])
"""
    assert child(code).stdout.split() == ["True", "0"]


def test_ctrl_c_with_reads_in_flight_interrupts_and_the_engine_goes_on(child):
    code = """
signal.signal(signal.SIGINT, signal.default_int_handler)
clean, reader = read(engine("pread")), tfcurva.RingEngine(store, 2, memory="200KB", reader="pread")

def interrupt():
    while not injected():
        time.sleep(0.001)
    os.kill(os.getpid(), signal.SIGINT)

os.environ["FAULT"] = "slow"
threading.Thread(target=interrupt).start()
try:
    reader.read_features(np.tile(IDS, 17))
except KeyboardInterrupt:
    print(reader.graph.stats()["bytes_read"] < 4000 * 2048)
del os.environ["FAULT"]
print(read(reader) == clean)
"""
    assert child(code).stdout.split() == ["True", "True"]
