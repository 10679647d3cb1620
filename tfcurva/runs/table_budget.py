"""Decides where learned rows live, and gives them their share of `memory` and of the disk."""

import dataclasses
import shutil
from pathlib import Path
from typing import Any

from absl import logging

from tfcurva.batching.inputs import Inputs
from tfcurva.errors import InputError
from tfcurva.kernels import _engine
from tfcurva.models.architecture import Architecture
from tfcurva.store.graph import Graph
from tfcurva.store.memory import format_bytes
from tfcurva.store.views import with_spare_memory

KEPT_CHECKPOINTS = 2  # Each may keep a whole table's files alive.
_BYTES_PER_HELD_VALUE = 12  # A variable, the best epoch's copy, and a checkpoint's.
# A table this small is an ordinary variable. The bound is no share of `memory`, so that no result depends on that.
_MOST_HELD_BYTES = 8 << 20
_LEAST_TABLES_SHARE, _MOST_TABLES_SHARE = 0.5, 0.75
_ROOM_FOR_OUTDATED_ROWS = 1.6
_BYTES_PER_PLACE = 4

Shapes = list[tuple[int, int]]


def with_placed_rows(plan: Architecture, graph: Graph, is_distributed: bool) -> Architecture:
    inputs = Inputs.from_config(plan.inputs)
    for table in inputs.vertex_types:
        size = table.learned_rows * plan.hidden * _BYTES_PER_HELD_VALUE
        table.is_stored = (table.is_stored or size > _MOST_HELD_BYTES) and not is_distributed
        if is_distributed and size > graph.memory:
            logging.warning(
                f"In a cluster, the learned rows of {table.name} are a variable, which takes {format_bytes(size)} on "
                "top of `memory`. One process would keep them in files."
            )
    return dataclasses.replace(plan, inputs=inputs.to_config())


def stored_shapes(plan: Architecture) -> Shapes:
    return [
        (table.learned_rows, plan.hidden) for table in Inputs.from_config(plan.inputs).vertex_types if table.is_stored
    ]


def beside_tables(graph: Graph, shapes: Shapes) -> Graph:
    """The graph with less `memory`. `open_tables` gives the rest to the tables."""
    if not shapes:
        return graph
    share = min(max(1 - graph.size / graph.memory, _LEAST_TABLES_SHARE), _MOST_TABLES_SHARE)
    spare = min(sum(_bytes_to_hold(*shape) for shape in shapes), int(share * graph.memory))
    if (places := _BYTES_PER_PLACE * sum(rows for rows, _ in shapes)) > spare:
        logging.warning(
            f"The learned rows need {format_bytes(places)} to be found in their files, which is more than their share "
            f"of `memory`. Raise it to {format_bytes(4 * places)}."
        )
    return with_spare_memory(graph, spare)


def open_tables(tables: list[Any], graph: Graph, folder: Path | None = None, share: float = 1.0) -> None:
    """Their files go to `folder` if there is one, so that its checkpoints can share them."""
    sizes = [_bytes_to_hold(table.input_dim, table.output_dim) for table in tables]
    spare = share * graph.spare_memory
    for table, size in zip(tables, sizes, strict=True):
        table.memory, table.scratch = max(int(spare * size // sum(sizes)), 1), folder or graph.scratch


def check_disk(shapes: Shapes, graph: Graph, folder: Path | None) -> None:
    """At worst, the table, its best epoch, each checkpoint and the saved model have no file in common."""
    copies = 2 + (KEPT_CHECKPOINTS + 1 if folder else 0)
    needed = copies * _ROOM_FOR_OUTDATED_ROWS * sum(4 * rows * (width + 2) for rows, width in shapes)
    place = folder or graph.scratch
    taken = {status.st_ino: status.st_size for status in map(Path.stat, folder.glob("ckpt-*"))} if folder else {}
    free = shutil.disk_usage(place).free + sum(taken.values())
    if needed > free:
        raise InputError(
            f"The learned rows{' and their checkpoints' * bool(folder)} need up to {format_bytes(needed)} in {place}, "
            f"which has {format_bytes(free)} free. Free some, lower --hidden, or choose another "
            f"{'--model_dir' if folder else '--scratch'}."
        )


def _bytes_to_hold(rows: int, width: int) -> int:
    return _engine.TableShape(rows, width, 0, 0).bytes_to_hold()
