"""The rows of benchmarks/interfaces.py that train: each interface, on which graphs, and beside which peer."""

from typing import Any, NamedTuple

from training_cases import Case


def shapes(is_quick: bool) -> dict[str, dict[str, Any]]:
    """The options of `generate` for each graph. Only the standard one was ever tuned to."""
    scale = 5 if is_quick else 1
    train = {"train_vertices": 200_000 // scale}
    return {
        "standard": {"vertices": 10_000_000 // scale, "dim": 128, **train},
        "small": {"vertices": 100_000, "dim": 128, "train_vertices": 40_000},
        "16 features": {"vertices": 5_000_000 // scale, "dim": 16, "train_vertices": 40_000},
        "768 features": {"vertices": 1_000_000 // scale, "dim": 768, "train_vertices": 40_000},
        "heavy hubs": {"vertices": 2_000_000 // scale, "dim": 128, "skew": 0.98, "train_vertices": 40_000},
    }


class Door(NamedTuple):
    case: Case
    peer: Case
    is_on_every_graph: bool = False


def _graphbolt(aggregator: str = "mean", **job: Any) -> Case:
    return Case("graphbolt", job={"mapped": False, "steps": 40, "aggregator": aggregator, **job})


def _ours(runner: str = "ours", is_from_disk: bool = False, **job: Any) -> Case:
    where: dict[str, Any] = {"pack": {"dtype": "float32"}} if is_from_disk else {"memory": 2}
    return Case(runner=runner, job={"epochs": 2, **job}, **where)


def _keras(layout: str, aggregator: str = "mean", trainer: str = "KerasTrainer", **options: Any) -> Door:
    """DGL has no `meanpool`. Its `pool` makes the same products."""
    case = _ours("keras_doors", layout=layout, aggregator=aggregator, trainer=trainer, **options)
    return Door(case, _graphbolt(aggregator.replace("meanpool", "maxpool")))


DOORS = {
    "`train`": Door(_ours(), _graphbolt(), True),
    "`train`, from disk": Door(_ours(is_from_disk=True), _graphbolt(), True),
    "`train`, from disk in 8 bits": Door(Case(pack={"dtype": "int8"}, job={"epochs": 2}), _graphbolt()),
    "`train`, beside PyG": Door(_ours(), Case("pyg", job={"mapped": False, "steps": 40})),
    "`train`, maxpool": Door(_ours(aggregator="maxpool"), _graphbolt("maxpool")),
    "`numpy_batches` alone": Door(_ours("loader"), _graphbolt(trains=False), True),
    "`batches` with `fit`": _keras("blocks", trainer="fit"),
    "`KerasTrainer`, dense": _keras("dense")._replace(is_on_every_graph=True),
    "`KerasTrainer`, dense, from disk": _keras("dense", is_from_disk=True),
    "`EstimatorTrainer`, dense": _keras("dense", trainer="EstimatorTrainer"),
    "`KerasTrainer`, sparse": _keras("sparse"),
    "`KerasTrainer`, blocks": _keras("blocks"),
    "`KerasTrainer`, `SAGESparseLayer`": _keras("edges"),
    "`KerasTrainer`, dense, gcn": _keras("dense", "gcn"),
    "`KerasTrainer`, blocks, gcn": _keras("blocks", "gcn"),
    "`KerasTrainer`, dense, maxpool": _keras("dense", "maxpool"),
    "`KerasTrainer`, blocks, maxpool": _keras("blocks", "maxpool"),
    "`KerasTrainer`, blocks, meanpool": _keras("blocks", "meanpool"),
}
