"""Times DGL GraphBolt's training step."""

import functools
import itertools

import dgl.graphbolt as gb
import torch
import torch_common
from dgl.nn import GATConv, SAGEConv
from protocol import DROPOUT, JOB


class Sage(torch.nn.Module):
    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        aggregator = {"maxpool": "pool"}.get(JOB["aggregator"], JOB["aggregator"])
        self.layers = torch.nn.ModuleList(SAGEConv(a, b, aggregator) for a, b in itertools.pairwise(widths))

    def forward(self, blocks: list, rows: torch.Tensor) -> torch.Tensor:
        for layer, block in zip(self.layers[:-1], blocks, strict=False):
            rows = torch.nn.functional.dropout(layer(block, rows).relu(), DROPOUT, self.training)
        return self.layers[-1](blocks[-1], rows)


class Gat(torch.nn.Module):
    """Hidden layers join their heads, which share the width among them. The last layer averages its heads."""

    def __init__(self, widths: list[int], heads: int) -> None:
        super().__init__()
        head_widths = [*(width // heads for width in widths[1:-1]), widths[-1]]
        self.layers = torch.nn.ModuleList(
            GATConv(width, head_width, heads, allow_zero_in_degree=True)
            for width, head_width in zip(widths[:-1], head_widths, strict=True)
        )

    def forward(self, blocks: list, rows: torch.Tensor) -> torch.Tensor:
        for layer, block in zip(self.layers[:-1], blocks, strict=False):
            rows = torch.nn.functional.dropout(layer(block, rows).flatten(1).relu(), DROPOUT, self.training)
        return self.layers[-1](blocks[-1], rows).mean(1)


def time_links(data: dict[str, torch.Tensor], graph: gb.FusedCSCSamplingGraph, features: gb.FeatureStore) -> None:
    """Its pairs are drawn beforehand. The shared negatives join a batch as pairs of a vertex with itself."""
    size, count = JOB["batch_size"], len(data["label"])
    for split in ("train", "test"):
        edges = torch.randint(len(data["neighbors"]), (JOB["epoch_batches"] * size,))
        drawers = torch.searchsorted(data["offsets"], edges, right=True) - 1
        data[split] = torch.stack([data["neighbors"][edges], drawers.int()], 1)

    def add_negatives(batch: gb.MiniBatch) -> gb.MiniBatch:
        negatives = torch.randint(count, (JOB["negatives"], 1), dtype=torch.int32)
        batch.seeds = torch.cat([batch.seeds, negatives.expand(-1, 2)])
        return batch

    def loader_of(pairs: torch.Tensor) -> gb.DataLoader:
        pipe = gb.ItemSampler(gb.ItemSet(pairs, names="seeds"), size, shuffle=True).transform(add_negatives)
        pipe = pipe.sample_neighbor(graph, JOB["fanouts"][::-1])
        pipe = pipe.transform(functools.partial(gb.exclude_seed_edges, include_reverse_edges=True))
        return gb.DataLoader(pipe.fetch_feature(features, ["feature"]))

    def forward(batch: gb.MiniBatch) -> tuple[torch.Tensor, torch.Tensor]:
        rows, ends = model(batch.blocks, batch.node_features["feature"]), batch.compacted_seeds.long()
        targets, sources, negatives = rows[ends[:size, 0]], rows[ends[:size, 1]], rows[ends[size:, 0]]
        scores = torch.cat([(sources * targets).sum(1, keepdim=True), sources @ negatives.T], 1)
        return scores, torch.zeros(size, dtype=torch.long)

    model = Sage([data["feature"].shape[1], *[JOB["hidden"]] * len(JOB["fanouts"])])
    torch_common.time_steps(model, data, loader_of, forward)


def main() -> None:
    data = torch_common.load()
    graph = gb.fused_csc_sampling_graph(data["offsets"].int(), data["neighbors"])
    features = gb.BasicFeatureStore({("node", None, "feature"): gb.TorchBasedFeature(data["feature"])})
    if "negatives" in JOB:
        time_links(data, graph, features)
        return

    def loader_of(ids: torch.Tensor) -> gb.DataLoader:
        seeds = gb.ItemSet((ids.int(), data["label"][ids]), names=("seeds", "labels"))
        pipe = gb.ItemSampler(seeds, JOB["batch_size"], shuffle=True)
        # GraphBolt lists the outermost hop first.
        return gb.DataLoader(pipe.sample_neighbor(graph, JOB["fanouts"][::-1]).fetch_feature(features, ["feature"]))

    hidden = [JOB["hidden"]] * (len(JOB["fanouts"]) - 1)
    widths = [data["feature"].shape[1], *hidden, int(data["label"].max()) + 1]
    model = Gat(widths, JOB["heads"]) if JOB["model"] == "gat" else Sage(widths)
    torch_common.time_steps(
        model,
        data,
        loader_of,
        lambda batch: (model(batch.blocks, batch.node_features["feature"]), batch.labels),
    )


main()
