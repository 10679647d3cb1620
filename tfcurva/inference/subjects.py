"""`Subjects`: what is to get an answer, in order: vertices, vertices at given times, or pairs. Needs no TensorFlow."""

import copy
import functools
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from tfcurva.batching.inputs import Table
from tfcurva.batching.pairs import around_subjects, seed_table_of
from tfcurva.batching.spec import BoundSpec
from tfcurva.inference.stretches import Stretches
from tfcurva.store.columns import stretches
from tfcurva.store.graph import Graph
from tfcurva.store.key_arrays import key_array
from tfcurva.store.schema import Relation
from tfcurva.store.times import as_datetimes

_SEEDS_AT_ONCE = 1 << 20


class Subjects:
    """Vertices. The methods take the places of a stretch of subjects, from `start` to before `end`.

    Attributes:
        graph: What their answers may see.
        seeds: Gives what the engine takes for them, which for vertices is their ids.
        as_of: The time of those that have none of their own.
        whole_types: The vertex types of which they are all vertices, in the store's order, if they are.
    """

    noun, has_times = "vertices", False

    def __init__(
        self,
        graph: Graph,
        count: int,
        seeds: Callable[[int, int], np.ndarray],
        as_of: int | None = None,
        whole_types: list[int] | None = None,
    ) -> None:
        self.graph, self.count, self.seeds, self.as_of, self.whole_types = graph, count, seeds, as_of, whole_types

    @staticmethod
    def of_ids(graph: Graph, ids: np.ndarray, as_of: int | None = None) -> "Subjects":
        return Subjects(graph, len(ids), lambda start, end: ids[start:end], as_of)

    @staticmethod
    def of_types(graph: Graph, types: Sequence[int] | None = None, as_of: int | None = None) -> "Subjects":
        """By default, of all types."""
        numbers = sorted(range(len(graph.vertex_types)) if types is None else types)
        chosen = Stretches(graph, [graph.vertex_types[number] for number in numbers])
        return Subjects(graph, chosen.count, lambda *ends: graph.ids_at(chosen.at(np.arange(*ends))), as_of, numbers)

    @functools.cached_property
    def types(self) -> list[str]:
        """Those of their vertices."""
        numbers = self.whole_types or {
            number
            for stretch in self.stretches(_SEEDS_AT_ONCE)
            for number in np.unique(self.graph.types_of(self.ids(*stretch)))
        }
        return [self.graph.vertex_types[number] for number in sorted(numbers)]

    def at(self, places: np.ndarray) -> "Subjects":
        """Some of them, by their ascending places."""
        parts, some = np.split(places, np.flatnonzero(np.diff(places // _SEEDS_AT_ONCE)) + 1), copy.copy(self)
        seeds = np.concatenate([self.seeds(one[0], one[-1] + 1)[one - one[0]] if len(one) else one for one in parts])
        some.count, some.seeds, some.whole_types = len(seeds), lambda start, end: seeds[start:end], None
        return some

    def stretches(self, size: int) -> Iterator[tuple[int, int]]:
        return stretches(0, self.count, size)

    def spec(self, blocks: BoundSpec, own: Table | None = None) -> BoundSpec:
        """Makes a spec of blocks take their seeds. `own` has the columns that the model takes of a pair's own edge."""
        return blocks

    def ids(self, start: int, end: int) -> np.ndarray:
        return self.seeds(start, end)

    def times(self, start: int, end: int) -> np.ndarray:
        raise NotImplementedError

    def look_up(self, start: int, end: int) -> tuple[np.ndarray, np.ndarray]:
        """The positions of each one's vertices, as `[count, ends]`, and the place of each one's relation."""
        return self.graph.positions_of(self.ids(start, end))[:, None], np.zeros(end - start, np.int32)

    def columns(self, start: int, end: int) -> dict[str, pa.Array]:
        """What tells them apart in a file of answers."""
        return self._key_columns(start, end) | ({"time": pa.array(self.times(start, end))} if self.has_times else {})

    def _key_columns(self, start: int, end: int) -> dict[str, pa.Array]:
        graph, ids = self.graph, self.ids(start, end)
        types = _type_column(graph, ids, "type") if len(graph.vertex_types) > 1 else {}
        return {"id": key_array(graph, ids, self.types)} | types


class ListedRows(Subjects):
    """One split of a view's table of seeds. Of more than `most` rows, it takes an even sample."""

    def __init__(self, view: Graph, split: str, most: int | None = None) -> None:
        view.check_split(split)
        self._table = seed_table_of(view)
        first, size = self._table.splits[split]
        count = min(size, most or size)
        super().__init__(view, count, lambda start, end: first + np.arange(start, end) * size // count)
        self.has_times = self._table.times is not None

    def spec(self, blocks: BoundSpec, own: Table | None = None) -> BoundSpec:
        return around_subjects(blocks, own)

    def ids(self, start: int, end: int) -> np.ndarray:
        return self.graph.ids_at(self._read(self._table.ends, start, end)[:, 0])

    def times(self, start: int, end: int) -> np.ndarray:
        return as_datetimes(self._read(str(self._table.times), start, end)[:, 0])

    def _read(self, file: str, start: int, end: int) -> np.ndarray:
        rows = self.seeds(start, end)
        return self.graph.read_file(file, rows[0], rows[-1] + 1)[rows - rows[0]]


class ListedPairs(ListedRows):
    """Only those of one `relation` can be written to a file."""

    noun = "pairs"

    def __init__(self, view: Graph, split: str, most: int | None = None, relation: Relation | None = None) -> None:
        super().__init__(view, split, most)
        self._relation, self._places = relation, getattr(self._table, "places", None)

    def look_up(self, start: int, end: int) -> tuple[np.ndarray, np.ndarray]:
        places = self._read(self._places, start, end)[:, 0] if self._places else np.zeros(end - start)
        return self._read(self._table.ends, start, end).astype(np.int64), places.astype(np.int32)

    def _key_columns(self, start: int, end: int) -> dict[str, pa.Array]:
        assert self._relation is not None
        sources, targets = map(self.graph.ids_at, self.look_up(start, end)[0].T)
        columns = key_columns(self.graph, sources, self._relation.sources, "src", "src_type")
        return columns | key_columns(self.graph, targets, self._relation.targets, "dst", "dst_type")


def key_columns(graph: Graph, ids: np.ndarray, types: Sequence[str], name: str, type_name: str) -> dict[str, pa.Array]:
    """The users' own keys of vertices of these types. If the types are several, a second column tells them apart."""
    return {name: key_array(graph, ids, types)} | (_type_column(graph, ids, type_name) if len(types) > 1 else {})


def _type_column(graph: Graph, ids: np.ndarray, name: str) -> dict[str, pa.Array]:
    return {name: pa.array(graph.vertex_types).take(graph.types_of(ids))}
