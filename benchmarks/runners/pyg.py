"""Times PyG's training step, with pyg-lib's sampler, and with each layer trimmed to the rows that it needs."""

import itertools

import torch
import torch_common
from protocol import DROPOUT, JOB
from torch_geometric import EdgeIndex
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
from torch_geometric.nn import SAGEConv
from torch_geometric.sampler import NeighborSampler


class Sage(torch.nn.Module):
    """PyG's ready `GraphSAGE` computes its first layer for every row of a batch, which takes several times as long."""

    def __init__(self, widths: list[int]) -> None:
        super().__init__()
        self.layers = torch.nn.ModuleList(SAGEConv(a, b) for a, b in itertools.pairwise(widths))

    def forward(self, batch: Data) -> torch.Tensor:
        rows = batch.x
        for hops, layer in zip(range(len(self.layers), 0, -1), self.layers, strict=True):
            targets, edges = sum(batch.num_sampled_nodes[:hops]), sum(batch.num_sampled_edges[:hops])
            index = EdgeIndex(
                batch.edge_index[:, :edges].contiguous(), sparse_size=(len(rows), targets), sort_order="col"
            )
            rows = layer((rows, rows[:targets]), index)
            rows = torch.nn.functional.dropout(rows.relu(), DROPOUT, self.training) if hops > 1 else rows
        return rows


def main() -> None:
    data = torch_common.load()
    count = len(data["label"])
    # Edges sorted by the vertex that draws are what PyG's sampler wants, which spares it its own sort.
    drawers = torch.repeat_interleave(torch.arange(count), data["offsets"].diff())
    graph = Data(x=data["feature"], y=data["label"], edge_index=torch.stack([data.pop("neighbors"), drawers]))
    del drawers
    options = {"batch_size": JOB["batch_size"], "shuffle": True}
    sampler = NeighborSampler(graph, JOB["fanouts"], is_sorted=True)
    classes = int(data["label"].max()) + 1
    model = Sage([data["feature"].shape[1], *[JOB["hidden"]] * (len(JOB["fanouts"]) - 1), classes])

    def loader_of(ids: torch.Tensor) -> NeighborLoader:
        return NeighborLoader(graph, JOB["fanouts"], ids, neighbor_sampler=sampler, **options)

    torch_common.time_steps(model, data, loader_of, lambda batch: (model(batch), batch.y[: batch.batch_size]))


main()
