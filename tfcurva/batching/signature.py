"""Lists the tensors that a model takes, so that it can be built or exported without a store."""

import functools
from collections.abc import Callable

from tfcurva.batching import keys
from tfcurva.batching.inputs import Inputs, Table, numbered

Signature = dict[str, tuple[str, list[int | None]]]  # Each tensor's dtype and shape, by key.
_INDICES: tuple[str, list[int | None]] = ("int32", [None])
ID_SIGNATURE: Signature = {keys.IDS: ("int64", [None]), keys.SEED_IDS: ("int64", [None])}


def signature_of(inputs: Inputs, num_hops: int, with_ids: bool = False) -> Signature:
    """The tensors of a batch from the store that `inputs` was made from."""
    signature: Signature = {keys.SEED_ROWS: _INDICES}
    if with_ids:
        signature |= ID_SIGNATURE
    if len(inputs.vertex_types) > 1:
        signature |= {keys.TYPES: _INDICES, keys.TYPE_ROWS: _INDICES}
    if inputs.full_degrees and num_hops:
        signature[keys.FULL_DEGREES] = ("float32", [None, None])
    for number, table in numbered(inputs.vertex_types):
        signature |= _table_signature(table, functools.partial(keys.of_vertices, type_number=number))
    for hop in range(num_hops):
        signature |= {keys.of_hop(name, hop): (keys.dtype_of(name), [None]) for name in hop_arrays(inputs)}
        for number, table in numbered(inputs.relations):
            if table.has_values:
                signature |= _table_signature(table, functools.partial(keys.of_edges, hop=hop, relation_number=number))
    return signature


def pair_signature(own: Table | None) -> Signature:
    """The further tensors of a batch whose seeds are pairs."""
    return {keys.PAIR_RELATIONS: _INDICES, **(_table_signature(own, keys.of_pairs) if own else {})}


def summary_signature(width: int) -> Signature:
    return {key: ("float32", [None, width]) for key in (keys.SUMMARIES, keys.SUMMARY_MISSING) if width}


def optional_signatures(inputs: Inputs, num_hops: int, own: Table | None) -> list[Signature]:
    """What another store can add to a batch, in groups that come together: a table's `missing`, or all hops' shares."""
    hops = range(num_hops)
    tables = [(table, [keys.of_vertices(keys.MISSING, number)]) for number, table in numbered(inputs.vertex_types)]
    for number, table in numbered(inputs.relations):
        tables.append((table, [keys.of_edges(keys.MISSING, hop, number) for hop in hops if table.has_values]))
    tables += [(own, [keys.of_pairs(keys.MISSING)])] if own else []
    groups: list[Signature] = [
        {name: ("float32", [None, len(table.numbers)]) for name in names}
        for table, names in tables
        if table.numbers and not table.has_missing
    ]
    if inputs.by_weight and not inputs.has_shares:
        groups.append({keys.of_hop(keys.SHARES, hop): ("float32", [None]) for hop in hops})
    return [group for group in groups if group]


def hop_arrays(inputs: Inputs, is_weighted: bool = False) -> list[str]:
    """The names of each hop's arrays. `is_weighted` says whether the store's edges have weights."""
    names = [keys.OFFSETS, keys.NEIGHBORS]
    if len(inputs.relations) > 1:
        names += [keys.RELATIONS, keys.RELATION_ROWS] if inputs.has_edge_columns else [keys.RELATIONS]
    if inputs.has_shares or (inputs.by_weight and is_weighted):
        names.append(keys.SHARES)
    if inputs.has_totals:
        names.append(keys.TOTALS)
    return names


def _table_signature(table: Table, key_of: Callable[[str], str]) -> Signature:
    widths = {
        (keys.DENSE, "float32"): table.dense_width,
        (keys.MISSING, "float32"): len(table.numbers) if table.has_missing else 0,
        (keys.SPARSE, "int64"): sum(column.width for column in table.categories),
        (keys.DEGREES, "float32"): len(table.degree_relations),
    }
    signature: Signature = {key_of(part): (dtype, [None, width]) for (part, dtype), width in widths.items() if width}
    if table.learned_rows:
        signature[key_of(keys.POSITIONS)] = ("int64", [None])
    if table.has_ages:
        signature[key_of(keys.AGES)] = ("int64", [None])
    return signature
