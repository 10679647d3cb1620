"""Decides where learned rows live, and gives them their share of `memory` and of the disk."""

import dataclasses
import shutil
from pathlib import Path
from typing import Any

from tfcurva.batching.block_specs import BlockSpecs, label_reads
from tfcurva.batching.inputs import Inputs
from tfcurva.batching.room import memory_for_batches, too_little_memory
from tfcurva.errors import InputError
from tfcurva.kernels import _engine
from tfcurva.models.architecture import Architecture
from tfcurva.notices import notice
from tfcurva.store.graph import Graph
from tfcurva.store.memory import format_bytes
from tfcurva.store.views import NEARLY_ALL_MEMORY, with_spare_memory
from tfcurva.tasks.base import Task
from tfcurva.tasks.planning import Plan, sampled_splits

KEPT_CHECKPOINTS = 2  # Each may keep a whole table's files alive.
_BYTES_PER_HELD_VALUE = 12  # A variable, the best epoch's copy, and a checkpoint's.
# Tables this small are ordinary variables. The bounds are no shares of `memory`, so that no result depends on that.
_MOST_HELD_BYTES, _MOST_HELD_BYTES_IN_ALL = 8 << 20, 32 << 20
_LEAST_TABLES_SHARE, _MOST_TABLES_SHARE = 0.5, 0.75
_ROOM_FOR_OUTDATED_ROWS = 1.6
_BYTES_PER_PLACE, _BUFFER_BYTES = 4, 2 << 20  # What a table holds at any budget: for each row, and once.
_FREE_BUFFERS = 4  # So many tables' buffers may come on top of `memory`.
_ROUNDING = 1.01

Shapes = list[tuple[int, int]]


def with_placed_rows(plan: Architecture, graph: Graph, is_distributed: bool) -> Architecture:
    inputs, held = Inputs.from_config(plan.inputs), 0
    for table in sorted(inputs.vertex_types, key=lambda table: table.learned_rows):
        size = table.learned_rows * plan.hidden * _BYTES_PER_HELD_VALUE
        is_large = size > _MOST_HELD_BYTES or held + size > _MOST_HELD_BYTES_IN_ALL
        table.is_stored = (table.is_stored or is_large) and not is_distributed
        held += 0 if table.is_stored else size
    if is_distributed and held > graph.memory:
        notice(
            f"In a cluster, the learned rows are variables, which take {format_bytes(held)} on top of `memory`. One "
            "process would keep them in files."
        )
    return dataclasses.replace(plan, inputs=inputs.to_config())


def with_batch_memory(plan: Plan, task: Task, view: Graph) -> Plan:
    """Records what the batches need, if stored tables compete with them. Such a model pools no hop."""
    if not (stored_shapes(plan.model) and task.keyword is not None):  # Only the tasks of `train` sample blocks.
        return plan
    blocks = BlockSpecs(view, plan.inputs, task.seed_time).bind(plan.model.fanouts, label_reads(view))
    needed = memory_for_batches(task.spec(blocks, plan), plan.batch_size, sampled_splits(view))
    return dataclasses.replace(plan, batch_memory=needed)


def stored_shapes(plan: Architecture) -> Shapes:
    return [
        (table.learned_rows, plan.hidden) for table in Inputs.from_config(plan.inputs).vertex_types if table.is_stored
    ]


def beside_tables(graph: Graph, shapes: Shapes, batch_memory: int = 0) -> Graph:
    """The graph with less `memory`. `open_tables` gives the rest to the tables, for which less only costs reads."""
    if not shapes:
        return graph
    least = _BYTES_PER_PLACE * sum(rows for rows, _ in shapes) + _BUFFER_BYTES * max(len(shapes) - _FREE_BUFFERS, 0)
    if least > _MOST_TABLES_SHARE * graph.memory:
        needed = _ROUNDING * max(least / _MOST_TABLES_SHARE, least + batch_memory / NEARLY_ALL_MEMORY)
        raise too_little_memory(graph, needed, "the batches and the index of the learned rows")
    share = min(max(1 - graph.size / graph.memory, _LEAST_TABLES_SHARE), _MOST_TABLES_SHARE)
    wanted = min(sum(_bytes_to_hold(*shape) for shape in shapes), int(share * graph.memory))
    # A job makes its task's view from this graph, and that view has only nearly all of what is left.
    return with_spare_memory(graph, max(min(wanted, graph.memory - int(batch_memory / NEARLY_ALL_MEMORY)), least))


def open_tables(tables: list[Any], graph: Graph, folder: Path | None = None, share: float = 1.0) -> None:
    """Their files go to `folder` if there is one, so that its checkpoints can share them."""
    fixed = [_BYTES_PER_PLACE * table.input_dim + _BUFFER_BYTES for table in tables]
    caches = [_bytes_to_hold(table.input_dim, table.output_dim) - own for table, own in zip(tables, fixed, strict=True)]
    for_caches = max(int(share * graph.spare_memory) - sum(fixed), 0)
    for table, own, cache in zip(tables, fixed, caches, strict=True):
        table.memory, table.scratch = own + for_caches * cache // sum(caches), folder or graph.scratch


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
