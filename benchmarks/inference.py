"""Predicting every vertex layer by layer, beside predicting each in a batch: python benchmarks/inference.py"""

import tempfile
import time
from pathlib import Path

import machine
import numpy as np
from absl import app, flags

import tfcurva

WORK = flags.DEFINE_string("work", ".", "A directory on the disk to measure, with 15 GB free.")
VERTICES = flags.DEFINE_integer("vertices", 4_000_000, "Each has 128 floats and 15 edges. `memory` is a tenth.")
BATCHED = flags.DEFINE_integer("batched", 20_480, "Prediction in batches is timed on so many, and scaled up.")
PLANS = ("direct", "sweep")
BATCH_SIZE = 1024


def batched_seconds(run: Path, graph: tfcurva.Graph) -> float:
    """Scaled to every vertex. The difference between a long and a short call leaves out what starting costs."""
    seconds = []
    for chosen in (BATCH_SIZE, BATCH_SIZE, BATCH_SIZE + BATCHED.value):  # The first call only warms up.
        ids = np.random.default_rng(0).choice(graph.num_vertices, chosen, replace=False)
        start = time.perf_counter()
        tfcurva.predict(run, run.with_name("batched.npy"), vertices=ids, store=graph, overwrite=True)
        seconds.append(time.perf_counter() - start)
    return (seconds[2] - seconds[1]) * graph.num_vertices / BATCHED.value


def main(_: list[str]) -> None:
    with tempfile.TemporaryDirectory(dir=WORK.value) as name:
        plain, packed, run, count = Path(name, "plain"), Path(name, "packed"), Path(name, "run"), VERTICES.value
        memory = tfcurva.generate(plain, vertices=count, dim=128)["bytes"] // 10
        tfcurva.pack(plain, packed, memory=memory)
        tfcurva.train(
            tfcurva.open_graph(plain, 5 * memory), model="sage", hidden=256, epochs=1, model_dir=run, progress=False
        )
        print(f"{machine.describe()}; {count:,} vertices; memory {memory >> 20} MiB")
        for store in (plain, packed):
            start = time.perf_counter()
            arguments = [f"--store={store}", f"--memory={memory}", f"--out={store}.npy"]
            peak = machine.run_tfcurva("predict", run, *arguments)[1]
            layered = time.perf_counter() - start

            batched = {plan: batched_seconds(run, tfcurva.open_graph(store, memory, plan=plan)) for plan in PLANS}
            best = min(batched, key=batched.get)
            print(
                f"{store.name}: layer by layer {layered:.0f} s with start-up, peak {peak >> 20:,} MiB; in batches "
                + ", ".join(f"{seconds:.0f} s ({plan})" for plan, seconds in batched.items())
                + f"; the best plan, {best}, takes {batched[best] / layered:.1f} times as long",
                flush=True,
            )


if __name__ == "__main__":
    app.run(main)
