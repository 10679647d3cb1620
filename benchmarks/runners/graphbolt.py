"""Times DGL GraphBolt's training step."""

import itertools

import dgl.graphbolt as gb
import torch
import torch_common
from dgl.nn import SAGEConv
from torch_common import DROPOUT, JOB


class Sage(torch.nn.Module):
    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        self.layers = torch.nn.ModuleList(SAGEConv(a, b, "mean") for a, b in itertools.pairwise(widths))

    def forward(self, blocks: list, rows: torch.Tensor) -> torch.Tensor:
        for layer, block in zip(self.layers[:-1], blocks, strict=False):
            rows = torch.nn.functional.dropout(layer(block, rows).relu(), DROPOUT)
        return self.layers[-1](blocks[-1], rows)


def main() -> None:
    data = torch_common.load()
    graph = gb.fused_csc_sampling_graph(data["offsets"].int(), data["neighbors"])
    features = gb.BasicFeatureStore({("node", None, "feature"): gb.TorchBasedFeature(data["feature"])})
    seeds = gb.ItemSet((data["train"].int(), data["label"][data["train"]]), names=("seeds", "labels"))
    pipe = gb.ItemSampler(seeds, JOB["batch_size"], shuffle=True)
    # GraphBolt lists the outermost hop first.
    pipe = pipe.sample_neighbor(graph, JOB["fanouts"][::-1]).fetch_feature(features, ["feature"])
    hidden = [JOB["hidden"]] * (len(JOB["fanouts"]) - 1)
    model = Sage([data["feature"].shape[1], *hidden, int(data["label"].max()) + 1])
    torch_common.time_steps(
        model,
        gb.DataLoader(pipe),
        lambda batch: (model(batch.blocks, batch.node_features["feature"]), batch.labels),
        len(data["train"]),
    )


main()
