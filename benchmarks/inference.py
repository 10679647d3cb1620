"""Predicting every vertex layer by layer, beside sampling each: python benchmarks/inference.py"""

import tempfile
import time
from pathlib import Path

import machine
import numpy as np
from absl import app, flags

import tfcurva

WORK = flags.DEFINE_string("work", ".", "A directory on the disk to measure, with 15 GB free.")
VERTICES = flags.DEFINE_integer("vertices", 4_000_000, "Each has 128 floats and 15 edges. `memory` is a tenth.")
SAMPLED = flags.DEFINE_integer("sampled", 102_400, "Sampled prediction is timed on so many, and scaled up.")


def main(_: list[str]) -> None:
    with tempfile.TemporaryDirectory(dir=WORK.value) as name:
        plain, packed, run, count = Path(name, "plain"), Path(name, "packed"), Path(name, "run"), VERTICES.value
        memory = tfcurva.generate(plain, vertices=count, dim=128)["bytes"] // 10
        tfcurva.pack(plain, packed, memory=memory)
        tfcurva.train(tfcurva.open_graph(plain, 5 * memory), hidden=256, epochs=1, model_dir=run, progress=False)
        print(f"{machine.describe()}; {count:,} vertices; memory {memory >> 20} MiB")
        for store in (plain, packed):
            start = time.perf_counter()
            peak = machine.run_tfcurva("predict", run, f"--store={store}", f"--memory={memory}", f"--out={store}.npy")[
                1
            ]
            layered = time.perf_counter() - start

            graph, seconds = tfcurva.open_graph(store, memory, plan="direct"), []
            for chosen in (1024, 1024, 1024 + SAMPLED.value):  # The difference leaves out what starting costs.
                ids, start = np.random.default_rng(0).choice(count, chosen, replace=False), time.perf_counter()
                tfcurva.predict(run, Path(name, "sampled.npy"), vertices=ids, store=graph, overwrite=True)
                seconds.append(time.perf_counter() - start)
            sampled = (seconds[2] - seconds[1]) * count / SAMPLED.value
            print(
                f"{store.name}: layer by layer {layered:.0f} s with start-up, peak {peak >> 20:,} MiB; "
                f"sampled {sampled:.0f} s: {sampled / layered:.1f} times",
                flush=True,
            )


if __name__ == "__main__":
    app.run(main)
