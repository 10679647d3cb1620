"""One run at the size of ogbn-papers100M, in 8 bits: python benchmarks/large_graph.py --work=DIR"""

import time
from pathlib import Path

import machine
import peers
from absl import app, flags

WORK = flags.DEFINE_string("work", None, "Keeps the store. It needs about 55 GB.", required=True)
VERTICES = flags.DEFINE_integer("vertices", 111_000_000, "Each has 128 features and 15 edges.")
TRAIN_VERTICES = flags.DEFINE_integer("train_vertices", 1_200_000, "The size of the train split.")
MEMORY = flags.DEFINE_integer("memory", 4 << 30, "In bytes, for packing and for training.")
EPOCHS = flags.DEFINE_integer("epochs", 2, "How many to time.")
JOB = {"model": "sage", "fanouts": [10, 10, 10], "batch_size": 1024, "hidden": 256, "plan": "auto"}


def timed(*words: object) -> None:
    start = time.perf_counter()
    _, peak = machine.run_tfcurva(*words)
    print(f"{words[0]}: {time.perf_counter() - start:.0f} s, peak {peak >> 20:,} MiB", flush=True)


def main(_: list[str]) -> None:
    store = Path(WORK.value, "large")
    if not store.exists():
        sizes = [f"--vertices={VERTICES.value}", f"--train_vertices={TRAIN_VERTICES.value}", "--dim=128"]
        timed("generate", f"--out={store}", *sizes, "--dtype=int8")
    print(machine.describe(), machine.device_rates(store.parent), flush=True)
    fanouts = ",".join(map(str, JOB["fanouts"]))
    timed("pack", store, f"--out={store}", "--overwrite", f"--fanouts={fanouts}", f"--memory={MEMORY.value}")
    result = peers.run(None, "ours", {**JOB, "store": str(store), "memory": MEMORY.value, "epochs": EPOCHS.value})
    for number, epoch in enumerate([result["first"], *result["later"]], 1):
        moved = f"read {epoch['read_bytes'] / 1e9:.0f} GB, wrote {epoch['written_bytes'] / 1e9:.0f} GB"
        print(f"epoch {number}: {epoch['seconds']:.0f} s, {moved}, waited {epoch['wait_seconds']:.0f} s")
    print(f"peak {result['peak_bytes'] >> 20:,} MiB, test accuracy {result['test_accuracy']:.3f}")


if __name__ == "__main__":
    app.run(main)
