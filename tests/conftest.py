import gc
import os

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
# The workers share the processors, on which threads that wait by spinning would only slow each other down.
for library in ("TF_NUM_INTRAOP", "TF_NUM_INTEROP", "OMP_NUM", "OPENBLAS_NUM"):
    os.environ.setdefault(f"{library}_THREADS", "1")
gc.disable()  # Until every module is imported.

import numpy as np
import pytest
from hypothesis import settings
from support import TINY_MEMORY, random_arrays, write_parquet

import tfcurva
from tfcurva.store.graph import _latest_opened, set_default_graph

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_collection_modifyitems(items):
    """The longest files go first, so that no worker is left with one at the end."""
    items.sort(key=lambda item: (item.path.parent.name != "tasks", item.path.parent.name != "jobs"))
    # Importing and tracing make millions of objects, which each full collection would go over.
    gc.freeze()
    gc.set_threshold(100_000, 20, 100)
    gc.enable()


@pytest.fixture(autouse=True)
def no_graph_from_another_test():
    yield
    set_default_graph(None)
    _latest_opened.clear()  # A graph that a fixture keeps would lend its budget to the next test.


@pytest.fixture(scope="session")
def arrays():
    return random_arrays()


@pytest.fixture(scope="session")
def store(arrays, tmp_path_factory):
    path = tmp_path_factory.mktemp("random") / "store"
    tfcurva.import_graph(path, arrays=arrays)
    return path


@pytest.fixture(scope="session")
def graph(store):
    return tfcurva.open_graph(store, "64MiB")


@pytest.fixture(scope="session")
def learnable_store(tmp_path_factory):
    path = tmp_path_factory.mktemp("generated") / "store"
    tfcurva.generate(path, vertices=2000, degree=8, dim=16, classes=4)
    return path


@pytest.fixture(params=["io_uring", "pread"])
def reader(request, store):
    if request.param == "io_uring" and tfcurva.open_graph(store, TINY_MEMORY).reader != "io_uring":
        pytest.skip("this system refuses io_uring")
    return request.param


@pytest.fixture(scope="session")
def typed_store(tmp_path_factory):
    """Users 10, 20, 30, 40 and items 15, 25, 35, whose ids interleave. User 40 has no edge."""
    folder = tmp_path_factory.mktemp("typed")
    users = write_parquet(
        folder / "users.parquet",
        id=[30, 10, 20, 40],
        a=[3.0, 1.0, 2.0, 4.0],
        b=[0.3, 0.1, 0.2, 0.4],
        city=[2**40, 7, 8, 9],
        label=[2, 0, 1, None],
        split=["train", "train", "test", "train"],
        mass=[6.0, 1.0, 0.0, 3.0],
    )
    items = write_parquet(folder / "items.parquet", id=[15, 25, 35], a=[1.5, 2.5, 3.5], split=["train", None, None])
    buys = write_parquet(
        folder / "buys.parquet",
        src=[10, 10, 10, 20, 20, 30],
        dst=[15, 25, 35, 15, 25, 35],
        weight=np.array([0.5, 0, 3.5, 0, 0, 2], np.float32),
    )
    knows = write_parquet(folder / "knows.parquet", src=[10, 10, 15], dst=[20, 30, 10])
    tfcurva.import_graph(
        folder / "store",
        nodes=[f"user={users}", f"item={items}"],
        edges=[f"buys={buys}", f"knows={knows}"],
        category_columns=["city"],
        vertex_weight_column="mass",
    )
    return folder / "store"
