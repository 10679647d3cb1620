"""A child process forbids itself a system call, as Docker's seccomp profile or a file system would."""

import platform

import pytest
from support import TINY_MEMORY

CHILD = """
import ctypes, errno, os, struct, sys
import numpy as np, tfcurva

def refuse(number, error, second_argument=None):
    load, equal, answer = 0x20, 0x15, 0x06
    test = [(load, 0, 0, 24), (equal, 0, 1, second_argument)] if second_argument else []
    steps = [(load, 0, 0, 0), (equal, 0, len(test) + 1, number), *test]
    steps += [(answer, 0, 0, 0x50000 | error), (answer, 0, 0, 0x7FFF0000)]
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *step) for step in steps))
    libc = ctypes.CDLL(None)
    assert libc.prctl(38, 1, 0, 0, 0) == 0  # No new privileges.
    assert libc.prctl(22, 2, struct.pack("HP", len(steps), ctypes.addressof(code)), 0, 0) == 0

def read(**settings):
    engine = tfcurva.RingEngine(sys.argv[1], memory=int(sys.argv[2]), **settings)
    engine.sample_batch([0], [2])
    return engine.graph.reader, engine.read_features(np.arange(300)).tobytes().hex()
"""
pytestmark = pytest.mark.skipif(platform.machine() != "x86_64", reason="the system call numbers are x86-64's")


@pytest.fixture
def run(run_forked, store):
    return lambda code, **options: run_forked(CHILD + code, store, TINY_MEMORY, **options)


def test_pread_takes_over_with_one_notice_where_io_uring_is_refused(run, arrays):
    result = run("refuse(425, errno.EPERM); read(); print(*read())")
    assert result.stdout.split() == ["pread", arrays["feat"].tobytes().hex()]
    assert result.stderr.count("Reading with pread") == 1


def test_asking_for_io_uring_where_it_is_refused_is_an_error(run):
    result = run("refuse(425, errno.EPERM); read(reader='io_uring')", check=False)
    assert "OSError: Cannot set up io_uring: Operation not permitted" in result.stderr


def test_reads_are_buffered_with_one_notice_where_o_direct_is_refused(run, arrays):
    result = run("refuse(72, errno.EINVAL, second_argument=4); print(read()[1])")  # fcntl(F_SETFL)
    assert result.stdout.strip() == arrays["feat"].tobytes().hex()
    assert result.stderr.count("refuses O_DIRECT") == 1


def test_parent_and_forked_child_both_go_on_reading(run, reader):
    code = f"""
graph = tfcurva.open_graph(sys.argv[1], int(sys.argv[2]), reader={reader!r})
before = read(reader={reader!r})
child = os.fork()
same = all(read(reader={reader!r}) == before for _ in range(20))
if child == 0:
    os._exit(not same)
print(same, os.waitpid(child, 0)[1])
"""
    assert run(code).stdout.split() == ["True", "0"]
