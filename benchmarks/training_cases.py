"""The cases of benchmarks/training.py. A name says so if its case rounds values or folds a hop."""

from dataclasses import dataclass, field
from typing import Any

JOB = {"model": "sage", "aggregator": "mean", "fanouts": [10, 10], "batch_size": 1024, "hidden": 256}
JOB |= {"plan": "auto", "epochs": 3}
_EPOCH_STEPS = 196


@dataclass(frozen=True)
class Case:
    """Ours unless `peer` is set. `memory` is in stores of float32. Without `pack`, it takes the store as imported."""

    peer: str | None = None
    runner: str = "ours"
    pack: dict[str, Any] | None = None
    memory: float = 0.1
    job: dict[str, Any] = field(default_factory=dict)
    against: str = "GraphBolt in RAM"  # The case that does the same work, and gives its ratio.


_INT8 = {"dtype": "int8"}
_FOLDED = {"dtype": "int8", "neighbor_mean": True}
_DEEP, _DEEP_PEER = {"fanouts": [15, 10, 5], "epochs": 2}, "15-10-5: GraphBolt in RAM"
_ATTENTION, _ATTENTION_PEER = {"model": "gat", "heads": 4}, "attention: GraphBolt in RAM"
_LINKS, _LINKS_PEER = {"negatives": 256, "epochs": 2, "epoch_batches": _EPOCH_STEPS}, "links: GraphBolt in RAM"
CASES = {
    "tfcurva in memory": Case(memory=2),
    "GraphBolt in RAM": Case("graphbolt", job={"mapped": False, "steps": _EPOCH_STEPS}),
    "tfcurva from disk": Case(pack={"dtype": "float32"}),
    "tfcurva from disk in 8 bits": Case(pack=_INT8),
    "PyG in RAM": Case("pyg", job={"mapped": False, "steps": 20}),
    "tfcurva from disk in 8 bits with validation": Case(pack=_INT8, job={"validate": True}),
    "tfcurva from disk in 8 bits and folded": Case(pack=_FOLDED),
    "GraphBolt mapped": Case("graphbolt", job={"mapped": True, "steps": 10}),
    # PyG holds its topology as pairs of int64, and cannot start with less.
    "PyG mapped": Case("pyg", job={"mapped": True, "steps": 10, "extra_bytes": 3 << 30}),
    "15-10-5: tfcurva from disk in 8 bits": Case(pack=_INT8, job=_DEEP, against=_DEEP_PEER),
    _DEEP_PEER: Case("graphbolt", job={**_DEEP, "mapped": False, "steps": 30}, against=_DEEP_PEER),
    "15-10-5: tfcurva from disk in 8 bits and folded": Case(pack=_FOLDED, job=_DEEP, against=_DEEP_PEER),
    "attention: tfcurva in memory": Case(memory=2, job={**_ATTENTION, "epochs": 2}, against=_ATTENTION_PEER),
    _ATTENTION_PEER: Case("graphbolt", job={**_ATTENTION, "mapped": False, "steps": 50}, against=_ATTENTION_PEER),
    "links: tfcurva from disk": Case(pack={"dtype": "float32", "links": True}, job=_LINKS, against=_LINKS_PEER),
    _LINKS_PEER: Case("graphbolt", job={**_LINKS, "mapped": False, "steps": 50}, against=_LINKS_PEER),
    "links: tfcurva from disk in 8 bits": Case(pack={**_INT8, "links": True}, job=_LINKS, against=_LINKS_PEER),
}
HEADLINE = [name for name, case in CASES.items() if case.against != _ATTENTION_PEER]
