import os
import subprocess
from pathlib import Path

import pytest
from support import run_python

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


@pytest.fixture
def child(injector, wide_store, tmp_path):
    """Runs code, which asserts for itself, in a process where setting FAULT injects that fault."""

    def child(code, *arguments):
        options = {"env": {**os.environ, "LD_PRELOAD": str(injector)}, "cwd": tmp_path, "timeout": 180}
        return run_python("-c", PRELUDE + code, wide_store, *arguments, **options)

    return child
