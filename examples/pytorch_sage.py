"""GraphSAGE in PyTorch on tfcurva's batches, without TensorFlow: python examples/pytorch_sage.py --store=cora"""

import itertools

import numpy as np
import torch
from absl import app, flags

import tfcurva

STORE = flags.DEFINE_string("store", None, "A store of one vertex type, with classes and splits.", required=True)
MEMORY = flags.DEFINE_string("memory", None, "The most memory for the graph, such as 2GiB.")
EPOCHS = flags.DEFINE_integer("epochs", 20, "Passes over the training vertices.")
DEVICE = flags.DEFINE_string("device", "cpu", "Where the model runs, such as cuda.")
FANOUTS = [10, 10]
HIDDEN = 64


class Sage(torch.nn.Module):
    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        self.layers = torch.nn.ModuleList(torch.nn.Linear(2 * old, new) for old, new in itertools.pairwise(widths))

    def forward(self, features: dict[str, torch.Tensor]) -> torch.Tensor:
        blocks = tfcurva.Blocks(features)
        rows = blocks.vertices().dense
        for hop, layer in zip(reversed(range(blocks.num_hops)), self.layers, strict=True):
            block = blocks.hop(hop)
            means = torch.nn.functional.embedding_bag(block.neighbors, rows, block.offsets, include_last_offset=True)
            rows = layer(torch.cat([rows[: len(means)], means], 1))
            if hop > 0:
                rows = torch.nn.functional.dropout(rows.relu(), training=self.training)
        return rows[blocks.seed_rows]


def on_device(features: dict[str, np.ndarray], labels: np.ndarray, device: str) -> tuple[dict, torch.Tensor]:
    tensors = {key: torch.as_tensor(values, device=device) for key, values in features.items()}
    return tensors, torch.as_tensor(labels, device=device)


def main(_: list[str]) -> None:
    graph = tfcurva.open_graph(STORE.value, memory=MEMORY.value)
    options = {"fanouts": FANOUTS, "features": ["feature"], "seed": 0}
    train, test = (tfcurva.numpy_batches(graph, split=split, **options) for split in ("train", "test"))
    torch.manual_seed(0)
    model = Sage([graph.features["feature"], HIDDEN, graph.num_classes]).to(DEVICE.value)
    optimizer = torch.optim.Adam(model.parameters(), 0.01)
    for _ in range(EPOCHS.value):
        for features, labels in (on_device(*batch, DEVICE.value) for batch in train):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(model(features), labels).backward()
            optimizer.step()
    model.eval()
    with torch.no_grad():
        batches = (on_device(*batch, DEVICE.value) for batch in test)
        hits = torch.cat([model(features).argmax(1) == labels.argmax(1) for features, labels in batches])
    print("test accuracy:", hits.double().mean().item())


if __name__ == "__main__":
    app.run(main)
