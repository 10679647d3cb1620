"""Times PyG's training step, with pyg-lib's sampler, and with each layer trimmed to the rows that it needs."""

import torch
import torch_common
from torch_common import DROPOUT, JOB
from torch_geometric.data import Data
from torch_geometric.loader import NeighborLoader
from torch_geometric.nn import GraphSAGE
from torch_geometric.sampler import NeighborSampler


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
    model = GraphSAGE(data["feature"].shape[1], JOB["hidden"], len(JOB["fanouts"]), classes, DROPOUT)

    def forward(batch: Data) -> tuple[torch.Tensor, torch.Tensor]:
        sizes = {
            "num_sampled_nodes_per_hop": batch.num_sampled_nodes,
            "num_sampled_edges_per_hop": batch.num_sampled_edges,
        }
        return model(batch.x, batch.edge_index, **sizes)[: batch.batch_size], batch.y[: batch.batch_size]

    def loader_of(ids: torch.Tensor) -> NeighborLoader:
        return NeighborLoader(graph, JOB["fanouts"], ids, neighbor_sampler=sampler, **options)

    torch_common.time_steps(model, data, loader_of, forward)


main()
