"""The keys of a batch. docs/guides/batches.md says what each holds."""

import re

# Keras weighs a batch's loss by the length of its first tensor in sorted order, so no key sorts before this one.
SEED_IDS = "batch_ids"
SEED_ROWS = "seed_rows"
SEED_DEGREES = "seed_degrees"
LABELS = "labels"
IDS = "ids"
TYPES, TYPE_ROWS = "types", "type_rows"
# What a table of vertices or edges can have.
DENSE, SPARSE, MISSING, DEGREES, POSITIONS = "dense", "sparse", "missing", "degrees", "positions"
AGES = "elapsed"  # Its plain name would sort before `SEED_IDS`.
TABLE_PARTS = (DENSE, SPARSE, MISSING, DEGREES, POSITIONS, AGES)
NEW_ROW = "new_row"  # The learned row of the first vertex of its type, where the store lacks that one.
# Where seeds have times: that of the seed from which each row was reached, and how many edges each draw chose from.
TIMES, TOTALS = "times", "totals"
# What a hop can have.
OFFSETS, NEIGHBORS, WEIGHTS, SHARES = "offsets", "neighbors", "weights", "shares"
RELATIONS, RELATION_ROWS = "relations", "relation_rows"
# The true degree of every vertex, in each relation, for convolutions that need it.
FULL_DEGREES = "full_degrees"
# In place of a last hop: for each vertex, the mean of `dense` over its neighbours, and how many those are.
POOLED, POOLED_COUNTS = "pooled", "pooled_counts"
# Where the seeds are pairs: the relation of each, by its place among those that are predicted.
PAIR_RELATIONS = "pair_relations"
# A row for each seed, and a flag for each value that is missing there.
SUMMARIES, SUMMARY_MISSING = "summaries", "summary_missing"

# Trees.
TREE_ROWS, TREE_WEIGHTS = "indices", "edge_weight"


def of_hop(name: str, hop: int) -> str:
    return f"{name}_{hop}"


def of_vertices(part: str, type_number: int | None) -> str:
    """`type_number` is None where there is one type."""
    return part if type_number is None else f"{part}_type{type_number}"


def of_edges(part: str, hop: int, relation_number: int | None) -> str:
    name = of_hop(f"edge_{part}", hop)
    return name if relation_number is None else f"{name}_relation{relation_number}"


def of_pairs(part: str) -> str:
    return f"pair_{part}"


def is_offsets(key: str) -> bool:
    return key.startswith(f"{OFFSETS}_")


def is_per_seed(key: str) -> bool:
    """Whether it has an entry for each seed, where a pair is one."""
    return key in (SEED_IDS, LABELS, SUMMARIES, SUMMARY_MISSING) or key.startswith(of_pairs(""))


def is_per_row_or_edge(key: str) -> bool:
    """Whether it has an entry for each distinct vertex or each drawn edge. A key that a user added has neither."""
    of_hops = "|".join([NEIGHBORS, WEIGHTS, SHARES, RELATIONS, RELATION_ROWS, TOTALS])
    parts = "|".join(TABLE_PARTS)
    of_rows = rf"{IDS}|{TIMES}|{TYPES}|{TYPE_ROWS}|{FULL_DEGREES}|{POOLED}|{POOLED_COUNTS}|({parts})(_type\d+)?"
    return re.fullmatch(rf"{of_rows}|({of_hops})_\d+|edge_({parts})_\d+(_relation\d+)?", key) is not None


def dtype_of(key: str) -> str:
    """The dtype of a batch's tensor, in any layout. A key that a user added is taken to hold floats."""
    name = re.sub(r"^edge_|^pair_|(_\d+|_type\d+|_relation\d+)+$", "", key)
    if name in (SEED_ROWS, TREE_ROWS, TYPES, TYPE_ROWS, OFFSETS, NEIGHBORS, RELATIONS, RELATION_ROWS):
        return "int32"
    return "int64" if name in (SEED_IDS, IDS, SPARSE, POSITIONS, AGES, TIMES) else "float32"
