"""Turns the staged tables of an update into changes by position."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from tfcurva.columns.sql import literal
from tfcurva.errors import InputError
from tfcurva.prepare.formats.table_file import TableFile
from tfcurva.prepare.labels import as_stored
from tfcurva.prepare.tables.edge_tables import PairTable
from tfcurva.prepare.tables.edge_targets import SPLIT_CODE
from tfcurva.prepare.tables.fields import staged_splits
from tfcurva.prepare.tables.key_columns import ENDS
from tfcurva.prepare.tables.labels import LabelColumns, Labels
from tfcurva.prepare.update.changes import Changes, refuse_value
from tfcurva.prepare.update.columns import narrowed
from tfcurva.prepare.update.edges import MAX_VERTICES, ChangedEdges
from tfcurva.prepare.update.numbering import Numbering
from tfcurva.prepare.update.removals import RemovedRows
from tfcurva.prepare.update.vertices import ChangedVertices
from tfcurva.store.edge_writer import EdgeChunk
from tfcurva.store.keys import ABSENT
from tfcurva.store.manifest import EDGE_LABEL, EDGE_SPLIT, EDGE_TIME, LABEL, EdgeType, Label, Manifest
from tfcurva.store.open_store import OpenStore


class Resolver:
    """`manifest` is the next store's, whose labels gain any new classes."""

    def __init__(self, store: OpenStore, changes: Changes, manifest: Manifest) -> None:
        self._store, self._changes, self._next = store, changes, manifest
        self._old, self._schema = store.manifest, store.schema
        self.numberings: list[Numbering] = []
        first = 0
        for number in range(len(self._old.vertex_types)):
            removed, listed = changes.is_removed(number), self._listed_keys(number)
            self.numberings.append(Numbering(store.key_maps[number], removed, listed, first))
            first += self.numberings[-1].count
        if first > MAX_VERTICES:
            raise InputError(f"`update` takes at most {MAX_VERTICES} vertices. Import everything again.")

    def vertices(self, number: int) -> ChangedVertices:
        changes, entry = self._changes, self._old.vertex_types[number]
        tables = changes.of_type(changes.nodes, entry.name)
        if not tables:
            return ChangedVertices()
        files = [table.file for table in tables]
        keys = changes.keys(files, "key", [number], entry.name)
        distinct, counts = np.unique(keys, return_counts=True)
        for key in distinct[counts > 1][:1]:
            refuse_value(files, "key", key, "vertex {} is listed again further on. Keep one of its rows.")
        changed = ChangedVertices(self.numberings[number].find(keys))
        changed.inputs = changes.fitted(self._schema.vertex_types[number], entry, tables)
        if entry.weights:
            changed.weights = changes.column(files, "weight", entry.name).to_numpy()
        if self._all_or_none(files, [bool(table.time) for table in tables], "times"):
            changed.times = changes.times(tables, entry.name)
        if self._all_or_none(files, ["split" in file.roles.values() for file in files], "splits"):
            staged_splits(changes.database, files, entry.name, known=entry.splits)
            changed.splits = changes.column(files, "split", entry.name).to_numpy(zero_copy_only=False)
        if self._all_or_none(files, [bool(table.labels) for table in tables], "labels"):
            label = self._next.label if LABEL in entry.features else None
            changed.labels = self._labels([table.labels for table in tables], label, entry.name, of_edges=False)
        return changed

    def edges(self) -> list[ChangedEdges]:
        """For each relation, reverses included."""
        given = [self._edges_of(number, entry) for number, entry in enumerate(self._old.edge_types)]
        changed = [ChangedEdges(**vars(one)) for one in given]
        for own, relation in zip(changed, self._schema.relations, strict=True):
            if relation.reverse == relation.name:
                own.make_undirected()
            elif relation.reverse:
                own.join_turned(given[self._schema.relation_numbers(relation.reverse)[0]])
        return changed

    def _listed_keys(self, number: int) -> np.ndarray:
        """A type that had no table consists of the ends of edges, as it does for import."""
        changes, entry = self._changes, self._old.vertex_types[number]
        files = [table.file for table in changes.of_type(changes.nodes, entry.name)]
        keys = [changes.keys(files, "key", [number], entry.name)]
        if entry.columns or entry.features or entry.fields:
            return keys[0]
        for relation in self._old.edge_types:
            files = [table.file for table in changes.of_type(changes.edges, relation.name)]
            for end, types in zip(ENDS, self._end_types(relation), strict=True):
                if types == [number]:
                    keys.append(changes.keys(files, end, types, relation.name))
        keys += [
            changes.keys([one.file], one.staged, [number], None)
            for one in changes.references
            if one.parent == entry.name
        ]
        return np.concatenate(keys)

    def _edges_of(self, number: int, entry: EdgeType) -> ChangedEdges:
        changes, changed = self._changes, ChangedEdges()
        if tables := changes.of_type(changes.edges, entry.name):
            fitted, chunk = changes.fitted(self._schema.relations[number], entry, tables), self._ends(entry, tables)
            stored = {name: self._old.files[one.values] for name, one in entry.stored.items()}
            chunk.features = {
                name: narrowed(name, rows, stored[name]) if name in stored else rows
                for name, rows in fitted.fields.items()
            }
            self._add_other_columns(entry, tables, chunk)
            changed.added, changed.widenings, changed.columns = [chunk], fitted.widenings, fitted.columns
        changed.removed = [self._removed(entry, table) for table in changes.of_type(changes.removed_edges, entry.name)]
        for reference in (one for one in changes.references if one.relation == entry.name and one.file.count()):
            child, parent = ([one] for one in self._schema.vertex_type_numbers([reference.child, reference.parent]))
            sources = self._positions([reference.file], "key", child, None)
            targets = self._positions([reference.file], reference.staged, parent, None)
            has_parent = changes.column([reference.file], f"{reference.staged} IS NOT NULL")
            changed.cleared_sources.append(sources)
            changed.added.append(EdgeChunk(sources[np.asarray(has_parent)], targets))
        if self._old.history[0].get("reverse"):
            flipped = ChangedEdges()
            flipped.join_turned(changed)
            return flipped
        return changed

    def _add_other_columns(self, entry: EdgeType, tables: list[Any], chunk: EdgeChunk) -> None:
        changes, files = self._changes, [table.file for table in tables]
        if entry.weights:
            chunk.weights = changes.column(files, "weight", entry.name).to_numpy()
        if EDGE_TIME in entry.fields:
            chunk.features[EDGE_TIME] = changes.times(tables, entry.name)[:, None]
        if EDGE_SPLIT in entry.fields:
            chunk.features[EDGE_SPLIT] = changes.column(files, SPLIT_CODE, entry.name).to_numpy()[:, None]
        else:  # Its held-out edges would be trained on.
            complaint = "the split is {}, but the store's edges have none. Leave the column out, or import them again."
            for file in files:
                file.refuse(f"type = {literal(entry.name)} AND edge_split IS NOT NULL", "edge_split", complaint)
        if EDGE_LABEL in entry.fields:
            columns = [table.targets.labels for table in tables]
            chunk.features[EDGE_LABEL] = self._labels(columns, self._next.edge_label, entry.name, of_edges=True)

    def _ends(self, entry: EdgeType, tables: list[Any]) -> EdgeChunk:
        files, ends = [table.file for table in tables], zip(ENDS, self._end_types(entry), strict=True)
        sources, targets = (self._positions(files, end, types, entry.name) for end, types in ends)
        return EdgeChunk(sources, targets)

    def _removed(self, entry: EdgeType, table: PairTable) -> RemovedRows:
        types = dict(zip(ENDS, self._end_types(entry), strict=True))

        def locate(end: str) -> Iterator[tuple[pa.Array, np.ndarray]]:
            for staged, keys in self._changes.distinct_keys(table.file, end, types[end]):
                yield staged, self._positions_of(keys, [table.file], end, types[end], of_old_vertices=True)

        return RemovedRows.of(self._changes.database, table, locate)

    def _end_types(self, entry: EdgeType) -> list[list[int]]:
        parts, everything = entry.name.split(":"), list(range(len(self._old.vertex_types)))
        if len(parts) == 3:
            return [self._schema.vertex_type_numbers(parts[0]), self._schema.vertex_type_numbers(parts[2])]
        if not self._old.keys_are_ids and entry.count:
            ends = [self._schema.vertex_type_numbers(names) for names in (entry.source_types, entry.target_types)]
            return ends[::-1] if self._old.history[0].get("reverse") else ends
        return [everything, everything]

    def _positions(
        self, files: Sequence[TableFile], staged: str, types: list[int], type_name: str | None
    ) -> np.ndarray:
        return self._positions_of(self._changes.keys(files, staged, types, type_name), files, staged, types)

    def _positions_of(
        self, keys: np.ndarray, files: Sequence[TableFile], staged: str, types: list[int], of_old_vertices: bool = False
    ) -> np.ndarray:
        """With `of_old_vertices`, one that this update removes is ABSENT, rather than a mistake."""
        positions, is_known = np.full(len(keys), ABSENT), np.zeros(len(keys), bool)
        for number in types:
            rows = self.numberings[number].find(keys)
            for key in keys[(rows != ABSENT) & (positions != ABSENT)][:1]:
                refuse_value(files, staged, key, "several vertex types have the id {}, so it names no vertex.")
            positions = np.where(rows == ABSENT, positions, self.numberings[number].first + rows)
            is_known |= rows != ABSENT
            if of_old_vertices:
                is_known[~is_known] = self._store.key_maps[number].keys.find(keys[~is_known]) != ABSENT
        for key in keys[~is_known][:1]:
            names = " or ".join(self._old.vertex_types[number].name for number in types)
            complaint = f"there is no {names} with the id {{}}, or this update removes it."
            refuse_value(files, staged, key, f"{complaint} Add it with --nodes, or delete the row.")
        return positions

    def _labels(self, tables: list[LabelColumns], label: Label | None, type_name: str, of_edges: bool) -> np.ndarray:
        files = [table.file for table in tables]
        if label is None:
            raise InputError(f"{files[0].where(-1)}: it has labels, but the store has none there. Leave them out.")
        numbers = Labels(self._changes.database, tables, label).numbers
        return as_stored(label, numbers.to_rows(self._changes.column(files, numbers.sql, type_name)), of_edges=of_edges)

    def _all_or_none(self, files: list[TableFile], have: list[bool], what: str) -> bool:
        if any(have) and not all(have):
            having, lacking = files[have.index(True)].path, files[have.index(False)].path
            raise InputError(f"{having} has {what}, but {lacking} has none. Give them alike.")
        return any(have)
