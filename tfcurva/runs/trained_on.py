"""`TrainedOn`: the seeds that a run's model has trained on, its warm starts' too, which no later score may count.

A seed goes by a *mark*: a 64-bit hash of its vertices' own keys, of its relation and of its time. So every task has
the same record, which holds for any store. Runs keep these hashes, so changing one needs a migration.
"""

import dataclasses
import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet
import xxhash

from tfcurva.errors import InputError
from tfcurva.migrations import trained_keys
from tfcurva.notices import notice
from tfcurva.prepare.spool import spool
from tfcurva.runs.record import Run
from tfcurva.store import hashing
from tfcurva.store.columns import stretches
from tfcurva.store.directory import atomic_file
from tfcurva.store.graph import Graph, open_for_job
from tfcurva.store.kept_seeds import without_seeds
from tfcurva.store.keys import as_integer
from tfcurva.store.manifest import NO_TIME
from tfcurva.store.membership import are_among
from tfcurva.store.splits import AT_RANDOM, BY_KEY, BY_TIME, Split
from tfcurva.store.times import now_of

TRAINED_FILE = "trained_on.parquet"
KEEP_THE_SPLITS = "Keep the splits from store to store, with `update`, `import --split_by_key` or a `split` column."
_SOME_TIME = NO_TIME + 1
_ROWS_AT_ONCE = 1 << 18
_SHARE_FOR_EARLIER_STORE = 0.125

Marks = Callable[[], Iterable[np.ndarray]]  # Gives ascending chunks, as often as it is called.


@dataclasses.dataclass(frozen=True)
class TrainedOn:
    """`is_typed` says whether the model tells vertex types apart, and so whether their names are in the marks."""

    marks: Marks
    is_typed: bool

    @staticmethod
    def of_view(view: Graph, is_typed: bool) -> "TrainedOn":
        """The seeds of its `train` split."""
        seeds = _Seeds(view, "train", is_typed)
        return TrainedOn(lambda: (_marks_of(hashes[:, 0], times) for hashes, times in seeds), is_typed)

    @staticmethod
    def of_run(folder: Path, run: Run, identity: str | None, view: Graph) -> "TrainedOn":
        """`identity` is that of the view that the run trained on, and `view` the one that is to be scored."""
        file, is_typed = folder / TRAINED_FILE, run.plan.tells_types_apart
        if run.token is not None:
            try:
                held = pyarrow.parquet.ParquetFile(pa.OSFile(os.fsencode(file)))
            except (OSError, pa.ArrowException):
                raise InputError(
                    f"{file} is missing or damaged, so scores could count what the model trained on. Put it back."
                ) from None
            groups = range(held.num_row_groups)
            return TrainedOn(lambda: (held.read_row_group(one)["mark"].to_numpy() for one in groups), is_typed)
        if (listed := trained_keys(folder)) is not None:
            return TrainedOn(lambda: (_marks_of(_hashes(keys, name, is_typed)) for name, keys in listed()), is_typed)
        return TrainedOn.of_view(_view_trained_on(folder, run, identity, view), is_typed)

    def after(self, earlier: "TrainedOn", view: Graph) -> "TrainedOn":
        """Both together. What both have counts once, so that a chain of warm starts does not pile it up."""

        def marks() -> Iterator[np.ndarray]:
            yield from self.marks()
            is_own, end = are_among((chunk[:, None] for chunk in earlier.marks()), self.marks(), view), 0
            for chunk in earlier.marks():
                start, end = end, end + len(chunk)
                yield chunk[~is_own[start:end]]

        return TrainedOn(marks, self.is_typed)

    def write(self, folder: Path) -> None:
        schema, plain = pa.schema({"mark": pa.uint64()}), {"compression": "none", "use_dictionary": False}
        with (
            atomic_file(folder / TRAINED_FILE) as partial,
            partial.open("wb") as stream,
            pyarrow.parquet.ParquetWriter(stream, schema, **plain) as writer,
        ):
            for chunk in filter(len, self.marks()):
                writer.write_table(pa.table({"mark": chunk}))


def without_trained(view: Graph, splits: Sequence[str], records: Sequence[TrainedOn]) -> Graph:
    """The view, whose `splits` lack what is in any of the records. A split that has nothing else is gone."""
    is_left_out = {}
    for split in (name for name in splits if view.splits.get(name)):
        asked = (_marks_against(*chunk) for chunk in _Seeds(view, split, records[0].is_typed))
        flags = are_among(asked, (chunk for record in records for chunk in record.marks()), view)
        if count := np.count_nonzero(flags):
            is_left_out[split] = flags
            outcome = "the scores leave those out" if count < len(flags) else "it gets no scores"
            notice(
                f"The model trained on {count:,} of the {len(flags):,} {seed_noun(view)} in `{split}` of {view.path}, "
                f"so {outcome}. {KEEP_THE_SPLITS}"
            )
    return without_seeds(view, is_left_out) if is_left_out else view


def seed_noun(view: Graph) -> str:
    return "edges" if view.manifest.pairs else "rows of labels" if view.manifest.seeds else "vertices"


def may_score_trained(run: Run, own_view: Graph) -> bool:
    """Whether the view that a run trained on needs `without_trained`. A split of edges keeps its parts apart."""
    return run.warm_start is not None or own_view.manifest.pairs is None


class _Seeds:
    """Chunks of a split's seeds: their hashes as `[count, ways]`, and their times. An undirected edge has two ways."""

    def __init__(self, view: Graph, split: str, is_typed: bool) -> None:
        self._view, self._split, self._is_typed = view, split, is_typed

    def __iter__(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        view, table = self._view, self._view.manifest.seeds
        if table is None:
            for ids in view.split_parts(self._split):
                for start, stop in stretches(0, len(ids), _ROWS_AT_ONCE):
                    hashes = self._of_vertices(view.positions_of(ids[start:stop]))
                    yield hashes[:, None], np.full(len(hashes), NO_TIME)
            return
        first, count = table.splits[self._split]
        for stretch in stretches(first, first + count, _ROWS_AT_ONCE):
            ends = view.read_file(table.ends, *stretch).astype(np.int64)
            times = view.read_file(table.times, *stretch)[:, 0] if table.times else np.full(len(ends), NO_TIME)
            # A row that came without a time was given the store's last, which the next store does not share.
            times = np.where(times == now_of(view.manifest), NO_TIME, times)
            # Of many seeds, most share their vertices, whose keys are slow to hash.
            hashes = self._of_all[ends] if count > view.num_vertices else self._of_vertices(ends)
            yield self._of_pairs(hashes, stretch), times

    def _of_pairs(self, ends: np.ndarray, stretch: tuple[int, int]) -> np.ndarray:
        pairs = self._view.manifest.pairs
        if pairs is None:
            return ends
        relations = [self._view.schema.relations[number] for number in pairs.relations]
        places = self._view.read_file(pairs.places, *stretch)[:, 0] if pairs.places else np.zeros(len(ends), int)
        salts = np.array([_hash_of_text(relation.name) for relation in relations], np.uint64)[places]
        ways = [hashing.of_arcs(ends[:, 0], ends[:, 1]) ^ salts]
        is_undirected = np.array([relation.reverse == relation.name for relation in relations])
        if is_undirected.any():
            ways.append(np.where(is_undirected[places], hashing.of_arcs(ends[:, 1], ends[:, 0]) ^ salts, ways[0]))
        return np.stack(ways, axis=1)

    @functools.cached_property
    def _of_all(self) -> np.ndarray:
        chunks = (np.arange(*stretch) for stretch in stretches(0, self._view.num_vertices, _ROWS_AT_ONCE))
        return spool(map(self._of_vertices, chunks), self._view.scratch)

    def _of_vertices(self, positions: np.ndarray) -> np.ndarray:
        hashes = np.empty(positions.shape, np.uint64)
        for owner, key_map in zip(self._view.schema.vertex_types, self._view.key_maps, strict=True):
            here = (positions >= owner.first) & (positions < owner.first + owner.count)
            hashes[here] = _hashes(key_map.keys.at(positions[here] - owner.first), owner.name, self._is_typed)
        return hashes


def _hash_of_text(text: str) -> int:
    return xxhash.xxh3_64_intdigest(text.encode())


def _hashes(keys: np.ndarray, type_name: str, is_typed: bool) -> np.ndarray:
    """`11` and `"11"` are one key, since one new name makes text of all the others."""
    if keys.dtype == object:
        numbers = (_hash_of_text(key) if (number := as_integer(key)) is None else number % (1 << 64) for key in keys)
        keys = np.fromiter(numbers, np.uint64, len(keys))
    return hashing.mixed(hashing.mixed(keys) ^ np.uint64(_hash_of_text(type_name) if is_typed else 0))


def _at(hashes: np.ndarray, times: np.ndarray | int) -> np.ndarray:
    return hashes ^ hashing.mixed(np.atleast_1d(times))


def _marks_of(hashes: np.ndarray, times: np.ndarray | int = NO_TIME) -> np.ndarray:
    """A seed with a time also leaves a mark that says that it had one."""
    with_times = hashes[np.broadcast_to(times != NO_TIME, hashes.shape)]
    marks = np.sort(np.concatenate([_at(hashes, times), _at(with_times, _SOME_TIME)]))
    return marks[np.r_[True, marks[1:] != marks[:-1]][: len(marks)]]


def _marks_against(hashes: np.ndarray, times: np.ndarray) -> np.ndarray:
    """For each seed, the marks of which any rules it out. A label without a time may be that of any time."""
    return np.hstack([_at(hashes, NO_TIME), _at(hashes, np.where(times == NO_TIME, _SOME_TIME, times)[:, None])])


def _view_trained_on(folder: Path, run: Run, identity: str | None, view: Graph) -> Graph:
    """For a run without a record: a view whose `train` split has all that `view` has of that run's."""
    if view.manifest.graph_identity() == identity or _keeps_training_rows(view.manifest.split, run.split):
        return view
    try:
        own = run.task.view(
            open_for_job(run.store, int(view.memory * _SHARE_FOR_EARLIER_STORE) + 1, scratch=view.scratch)
        )
    except (InputError, OSError):
        own = None
    if own is None or own.manifest.graph_identity() != identity:
        raise InputError(
            f"{folder} has no record of what it trained on, and its store {run.store} or its labels have changed or "
            "are gone, so scores could count the same rows again. Put those back, or train a new run without it. "
            "`predict` needs no such record."
        )
    return own


def _keeps_training_rows(rule: Split | None, earlier: Split | None) -> bool:
    if rule is None or earlier is None or rule.how != earlier.how:
        return False
    if rule.how == BY_TIME:
        return bool(earlier.cuts) and rule.cuts[0] >= earlier.cuts[0]
    return rule.how in (BY_KEY, AT_RANDOM) and rule.seed == earlier.seed and rule.shares[0] >= earlier.shares[0]
