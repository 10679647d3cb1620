import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import tfcurva

PRELUDE = """
import ctypes, os, resource, signal, sys, threading, time
import numpy as np, tfcurva

store, injected = sys.argv[1], ctypes.CDLL(None).injected_faults
IDS = np.arange(4000)

def engine(reader):
    return tfcurva.RingEngine(store, memory="2MB", reader=reader)

def read(engine):
    sample = engine.sample_batch(IDS[::50], [3, 3], seed=0)["ids"]
    return engine.read_features(np.concatenate([sample, IDS])).tobytes()
"""


@pytest.fixture(scope="session")
def wide_store(tmp_path_factory):
    path = tmp_path_factory.mktemp("wide") / "store"
    tfcurva.generate(path, vertices=4000, degree=4, dim=512)
    return path


@pytest.fixture(scope="session")
def injector(tmp_path_factory):
    library = tmp_path_factory.mktemp("inject") / "inject.so"
    subprocess.run(
        ["c++", "-shared", "-fPIC", "-o", library, Path(__file__).with_name("inject.cc"), "-ldl"], check=True
    )
    return library


@pytest.fixture(scope="session")
def fork_server(injector):
    command = [sys.executable, Path(__file__).with_name("fork_server.py")]
    environment = {**os.environ, "LD_PRELOAD": str(injector)}
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=environment) as server:
        yield server


@pytest.fixture
def run_forked(fork_server, tmp_path):
    """Runs code in a process of its own, without the second that starting Python and importing take."""

    def run_forked(code, *arguments, check=True):
        print(json.dumps([str(tmp_path), code, *map(str, arguments)]), file=fork_server.stdin, flush=True)
        result = subprocess.CompletedProcess(arguments, *json.loads(fork_server.stdout.readline()))
        assert not check or result.returncode == 0, result.stderr
        return result

    return run_forked


@pytest.fixture
def child(run_forked, wide_store):
    """Runs code, which asserts for itself, in a process where setting FAULT injects that fault."""
    return lambda code, *arguments: run_forked(PRELUDE + code, wide_store, *arguments)
