"""The engine for NumPy users: the sampler, readers and cache of the TensorFlow ops, without TensorFlow."""

import os
import secrets
from collections.abc import Sequence
from typing import Any

import numpy as np

from tfcurva.batching import keys
from tfcurva.batching.requests import MetapathRequest
from tfcurva.errors import InputError
from tfcurva.store.graph import DEFAULT_Q_DEPTH, Graph, as_ids, open_graph
from tfcurva.store.manifest import DEFAULT_FEATURE
from tfcurva.store.schema import TypeNames
from tfcurva.store.time_guard import refuse_timed_seeds


class RingEngine:
    """Samples and reads a store. Results own the engine's buffers, uncopied. Calls release the GIL and are thread safe.

    Args:
        path: A store's directory, or an open `Graph`, whose own settings then apply.
        q_depth, memory, reader: As for `open_graph`.
    """

    def __init__(
        self,
        path: str | os.PathLike | Graph,
        q_depth: int = DEFAULT_Q_DEPTH,
        *,
        memory: str | int | None = None,
        reader: str = "auto",
    ) -> None:
        self.graph = path if isinstance(path, Graph) else open_graph(path, memory, reader=reader, q_depth=q_depth)

    def read_features(self, ids: Any, name: str = DEFAULT_FEATURE) -> np.ndarray:
        """Returns `(len(ids), width)` in the order asked: float32, or int64 for a feature of integers."""
        return self.graph.read_field(as_ids(ids).reshape(-1), name)

    def sample_batch(
        self,
        ids: Any,
        fanouts: Sequence[int],
        seed: int | Sequence[int] | None = None,
        *,
        metapath: Sequence[TypeNames] | None = None,
        edge_weight: bool = False,
    ) -> dict[str, np.ndarray]:
        """Samples the blocks layout, without features: `ids`, `seed_rows`, and each hop's CSR.

        Args:
            ids: The seed vertices, which may repeat.
            fanouts: The most neighbours that a vertex draws at each hop, or -1 for all.
            seed: A key of two integers, as the ops take, or `s` for `[s, 0]`. None draws afresh.
            metapath: The edge types of each hop. By default, all.
            edge_weight: Whether to add `weights_h`.
        """
        refuse_timed_seeds(self.graph)
        request = MetapathRequest([[]] * len(fanouts) if metapath is None else metapath, fanouts, "blocks", edge_weight)
        batch = request.bind(self.graph).maker.sample(as_ids(ids).reshape(-1), *_as_key(seed))
        del batch[keys.SEED_IDS]
        return batch


def _as_key(seed: int | Sequence[int] | None) -> list[int]:
    words = np.asarray(secrets.randbits(63) if seed is None else seed).reshape(-1)
    if words.dtype.kind not in "iu" or len(words) not in (1, 2):
        raise InputError(f"`seed` must be a 64-bit integer or a pair of them, but is {seed!r}.")
    return [int(word) % (1 << 64) for word in [*words, 0][:2]]
