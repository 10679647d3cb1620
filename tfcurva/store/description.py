"""Writes the text in which the core is told about a graph or a batch. kernels/core/base/record.h reads it."""

import dataclasses
import sys
from pathlib import Path
from typing import Any

from tfcurva.store.columns import Column, Rounding
from tfcurva.store.manifest import EDGE_TIME, LABEL, SUMMARY_FIELDS, EdgeType, Manifest


def record(kind: str, /, **fields: Any) -> bytes:
    """One record. A field that is None is left out, and a list repeats its name."""
    words = [kind]
    for name, values in fields.items():
        for value in values if isinstance(values, (list, tuple)) else [values]:
            if value is not None:
                text = str(int(value) if isinstance(value, bool) else value)
                words += [name, '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"']
    # This is `os.fsencode`, for whose missing source AutoGraph would warn inside a traced function.
    return " ".join([*words, ";\n"]).encode(sys.getfilesystemencoding(), sys.getfilesystemencodeerrors())


def describe_graph(path: Path, manifest: Manifest, **settings: Any) -> bytes:
    """All that the core needs to open the store. It differs if the store at `path` is replaced."""
    records = [record("graph", path=path, fingerprint=manifest.fingerprint(), **settings)]
    records += [_column_record(name, column) for name, column in manifest.files.items()]
    vertex_fields = "name count first_id last_id ids cumulative_weights times"
    for vertex_type in manifest.vertex_types:
        records.append(record("vertex_type", **_pick(vertex_type, vertex_fields)))
        for name, feature in vertex_type.stored.items():
            records.append(
                record("feature", name=name, is_label=name in (LABEL, *SUMMARY_FIELDS), **dataclasses.asdict(feature))
            )
        records += [record("split", name=name, ids=file) for name, file in vertex_type.splits.items()]
    edge_fields = "name count first_source num_sources offsets neighbors weights cumulative_weights weight_offsets"
    for edge_type in manifest.edge_types:
        records.append(record("edge_type", **_pick(edge_type, edge_fields), **_timeline_fields(edge_type)))
        for name, feature in edge_type.stored.items():
            if name != EDGE_TIME:  # A batch gets ages, and never dates.
                records.append(record("edge_feature", name=name, values=feature.values))
    if seeds := manifest.seeds:
        places = manifest.pairs.places if manifest.pairs else None
        records.append(record("pairs", ends=seeds.ends, relations=places, times=seeds.times))
        records += [record("pair_feature", name=name, values=field.values) for name, field in seeds.fields.items()]
    return b"".join(records)


def rounding_fields(rounding: Rounding | None) -> dict[str, Any]:
    return {"step": rounding.steps, "centre": rounding.centres, "wide": rounding.wide} if rounding else {}


def _timeline_fields(relation: EdgeType) -> dict[str, Any]:
    if (timeline := relation.timeline) is None:
        return {}
    return {
        "neighbors_by_time": timeline.neighbors,
        "stored_rows": timeline.rows,
        "hides_timeless": relation.hides_undated or None,
        "all_timeless": timeline.time_range is None or None,
        **_pick(timeline, "times has_timeless"),
    }


def _column_record(name: str, column: Column) -> bytes:
    layout = _pick(column, "dtype width rows group_rows group_bytes size xxh3 head head_bytes")
    return record("column", file=name, **layout, **rounding_fields(column.rounding))


def _pick(entry: object, names: str) -> dict[str, Any]:
    return {name: getattr(entry, name) for name in names.split()}
