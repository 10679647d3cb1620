"""Makes the generated stores, and runs one case on them in a new process, from a cold start."""

import contextlib
import os
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import ballast
import numpy as np
import peers
from absl import flags
from runners.store_arrays import map_store
from training_cases import JOB, Case

import tfcurva

PEER_MEMORY = flags.DEFINE_integer("peer_memory", 4 << 30, "Bytes left to a mapped peer, topology and torch included.")
_LEAST_MEMORY, _LEAST_MEMORY_PER_FEATURE = 256 << 20, 1 << 20  # Three batches must fit.
_ARRAY_NAMES = {"offsets": "indptr", "neighbors": "indices", "feature": "feat"}


class Stores:
    """Makes each store when it is first needed, and notes how long that took."""

    def __init__(self, folder: Path, seconds: dict[str, float], shape: dict[str, Any]) -> None:
        """`shape` has the options of `generate`."""
        self._folder, self._seconds = folder, seconds
        self._least_memory = max(_LEAST_MEMORY, _LEAST_MEMORY_PER_FEATURE * shape["dim"])
        self.plain = folder / "plain"
        if not self.plain.exists():
            self._import_raw_arrays(shape)
        self.size = sum(file.stat().st_size for file in self.plain.glob("*.bin"))

    def memory_of(self, case: Case) -> int:
        return max(int(case.memory * self.size), self._least_memory)

    def get(self, case: Case) -> tuple[Path, float]:
        """Also the seconds that it takes to make from raw arrays. A peer reads those, which the plain store holds."""
        if case.pack is None:
            return self.plain, 0.0 if case.peer else self._seconds["import"]
        fanouts = {**JOB, **case.job}["fanouts"]
        path = self._folder / "-".join(map(str, ["packed", *_words_of(case.pack), *fanouts]))
        if not path.exists():
            drop_from_page_cache(self.plain)
            options = {"memory": self.memory_of(case), "fanouts": fanouts, **case.pack}
            self._time(path.name, lambda: tfcurva.pack(self.plain, path, **options))
        return path, self._seconds["import"] + self._seconds[path.name]

    def _import_raw_arrays(self, shape: dict[str, Any]) -> None:
        generated, arrays = self._folder / "generated", self._folder / "arrays"
        size = tfcurva.generate(generated, **shape, overwrite=True)["bytes"]
        arrays.mkdir(exist_ok=True)
        for name, array in map_store(str(generated)).items():
            np.save(arrays / _ARRAY_NAMES.get(name, name), array)
        shutil.rmtree(generated)
        os.sync()
        drop_from_page_cache(arrays)
        self._time(
            "import", lambda: tfcurva.import_graph(self.plain, arrays=arrays, memory=max(size // 10, _LEAST_MEMORY))
        )
        shutil.rmtree(arrays)

    def _time(self, name: str, make: Callable[[], Any]) -> None:
        start = time.perf_counter()
        make()
        self._seconds[name] = time.perf_counter() - start


def _words_of(options: dict[str, Any]) -> list[str]:
    return [name if value is True else value for name, value in options.items()]


def drop_from_page_cache(folder: Path) -> None:
    for path in folder.iterdir():
        with path.open("rb") as file:
            os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def run(case: Case, stores: Stores) -> dict[str, Any]:
    store, preparation = stores.get(case)
    job = {**JOB, "store": str(store), "memory": stores.memory_of(case), **case.job}
    drop_from_page_cache(store)
    result = run_peer(case.peer, job) if case.peer else {**peers.run(None, case.runner, job), "memory": job["memory"]}
    if result.get("is_folded", False) != (case.pack or {}).get("neighbor_mean", False):
        raise SystemExit("The case's label and what was trained disagree on whether a hop is folded.")
    return {**result, "preparation": preparation}


def run_peer(peer: str, job: dict[str, Any]) -> dict[str, Any]:
    cap: contextlib.AbstractContextManager = contextlib.nullcontext()
    if job["mapped"]:
        # The page cache has less room than the peer is left, so reading that much is sure to fill it.
        job = {**job, "warm_up_bytes": PEER_MEMORY.value}
        cap = ballast.leave_only(PEER_MEMORY.value + job.get("extra_bytes", 0))
    with cap:
        return peers.run({"graphbolt": "dgl"}.get(peer, peer), peer, job, peers.TUNED_MALLOC)
