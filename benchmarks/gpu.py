"""`numpy_batches` feeding the PyTorch example's model on a GPU: python benchmarks/gpu.py --work=DIR

It needs no TensorFlow. docs/guides/batches.md says how to install tfcurva without it.
"""

import itertools
import runpy
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import machine
import torch
from absl import app, flags

import tfcurva

WORK = flags.DEFINE_string("work", None, "Keeps the store, of about 6 GB.", required=True)
VERTICES = flags.DEFINE_integer("vertices", 10_000_000, "Each has 128 features and 15 edges, and 2 % train.")
example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "pytorch_sage.py"))
DEVICE = example["DEVICE"]
_HIDDEN, _KEPT_BATCHES = 256, 8


def milliseconds_a_step(batches: Iterable, step: Callable[[Any], None]) -> float:
    """Of the second of two epochs."""
    for _ in range(2):
        start, steps = time.perf_counter(), 0
        for batch in batches:
            step(batch)
            steps += 1
        if DEVICE.value != "cpu":
            torch.accelerator.synchronize()
    return 1000 * (time.perf_counter() - start) / steps


def main(_: list[str]) -> None:
    store, count = Path(WORK.value, "graph"), VERTICES.value
    if not store.exists():
        tfcurva.generate(store, vertices=count, dim=128, train_vertices=count // 50)
    graph = tfcurva.open_graph(store)
    batches = tfcurva.numpy_batches(graph, split="train", fanouts=[10, 10], batch_size=1024)
    model = example["Sage"]([graph.features["feature"], _HIDDEN, graph.num_classes]).to(DEVICE.value)
    optimizer = torch.optim.Adam(model.parameters(), 0.01)

    def copied(batch: Any) -> Any:
        return example["on_device"](*batch, DEVICE.value)

    def train(batch: Any) -> None:
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(model(batch[0]), batch[1]).backward()
        optimizer.step()

    kept = [copied(batch) for batch in itertools.islice(batches, _KEPT_BATCHES)]
    print(f"{machine.describe()}, and the model on {DEVICE.value}. Milliseconds a step:")
    print(f"The loader alone: {milliseconds_a_step(batches, lambda batch: None):.1f}")
    print(f"The model alone: {milliseconds_a_step(kept * _KEPT_BATCHES, train):.1f}")
    print(f"Both, with the copies: {milliseconds_a_step(batches, lambda batch: train(copied(batch))):.1f}")


if __name__ == "__main__":
    flags.FLAGS.set_default("device", "cuda")
    flags.FLAGS.set_default("store", "")  # The example's own flag, which its model does not read.
    app.run(main)
