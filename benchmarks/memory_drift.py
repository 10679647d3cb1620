"""Resident memory over many short swept epochs and abandoned iterators: python benchmarks/memory_drift.py"""

import tempfile

import psutil
from absl import app, flags

import tfcurva

WORK = flags.DEFINE_string("work", ".", "A directory on a disk, for a store of 120 MB.")
EPOCHS = flags.DEFINE_integer("epochs", 200, "Each is followed by an iterator that is dropped after one batch.")


def main(_: list[str]) -> None:
    with tempfile.TemporaryDirectory(dir=WORK.value) as folder:
        tfcurva.generate(f"{folder}/store", vertices=200_000, dim=128)
        graph = tfcurva.open_graph(f"{folder}/store", "12MB", plan="sweep")
        transform = tfcurva.MultiHopFeatureTransform([[0], [0]], [5, 5], False, "feature", layout="blocks", graph=graph)
        seeds = tfcurva.TensorDataset(graph.split("train")[:64])
        dataset = tfcurva.dataset_pipeline(lambda **_: seeds, transform.transform, batch_size=16)
        for epoch in range(1, EPOCHS.value + 1):
            for _batch in dataset:
                pass
            next(iter(dataset))
            if epoch == 10 or epoch % 50 == 0:
                print(f"epoch {epoch}: {psutil.Process().memory_info().rss / 2**20:.1f} MiB resident", flush=True)


if __name__ == "__main__":
    app.run(main)
