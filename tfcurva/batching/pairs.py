"""Makes a spec of blocks take the rows of a table as its seeds: pairs, or vertices with times and labels."""

import dataclasses
import math

from tfcurva.batching import keys
from tfcurva.batching.block_specs import label_read
from tfcurva.batching.inputs import Table, table_of
from tfcurva.batching.spec import PAIRS, Array, BoundSpec, PairSeeds, Read
from tfcurva.batching.table_reads import table_reads
from tfcurva.errors import InputError, check_integer
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import LABEL, LINKS, Pairs, SeedTable

DEFAULT_NEGATIVES = 256
_STRETCHES_OF_TIME = 16


def pairs_of(graph: Graph) -> Pairs:
    pairs = graph.manifest.pairs
    if pairs is None:
        raise InputError(f"{graph.path} has no pairs. `tfcurva.split_edges` gives a graph that has.")
    return pairs


def seed_table_of(graph: Graph) -> SeedTable:
    return graph.manifest.seeds or pairs_of(graph)


def predicts_links(graph: Graph) -> bool:
    label = graph.manifest.label
    return label is not None and label.task == LINKS


def end_types(graph: Graph) -> list[int]:
    """The vertex types at either end of the pairs."""
    return graph.schema.end_types(pairs_of(graph).relations)


def own_table(graph: Graph) -> Table | None:
    """The columns of a pair's own edge that were asked for."""
    pairs = pairs_of(graph)
    if not pairs.own_columns:
        return None
    owner = graph.schema.relations[pairs.relations[0]]
    known = table_of(graph, owner, None).column_names
    for name in pairs.own_columns:
        if name not in known:
            raise InputError(
                f"--own_columns names {name!r}, but the inputs of {owner.name} are: {', '.join(known) or 'none'}."
            )
    return table_of(graph, owner, pairs.own_columns)


def around_pairs(
    blocks: BoundSpec,
    negatives: int,
    hard_negatives: int,
    own: Table | None,
    sharing: int = 1,
    hides: bool = True,
    is_apart: bool = False,
) -> BoundSpec:
    """The same blocks, from each pair's ends and the shared negatives. The pairs are hidden, unless time hides them."""
    graph, pairs = blocks.graph, pairs_of(blocks.graph)
    counts = check_integer("negatives", negatives, 0), check_integer("hard_negatives", hard_negatives, 0)
    if any(counts) and not predicts_links(graph):
        raise InputError("`negatives` and `hard_negatives` go with links. Labels on edges need none.")
    is_timed = blocks.spec.time is not None
    hidden_in = tuple(map(tuple, pairs.hidden_in)) if hides and not is_timed else ()
    seeds = PairSeeds(*counts, hidden_in, sharing=sharing, is_apart=is_apart)
    if hard_negatives:
        seeds = _with_walk(graph, seeds)
    outputs: list[Array | Read] = [Array(keys.PAIR_RELATIONS, "pair_relations"), *_label_reads(graph)]
    if predicts_links(graph):
        outputs.append(Array(keys.LABELS, "link_labels"))
    if own is not None:
        # The user names these columns as known at the pair's time, so none of them is late.
        time = blocks.spec.time and dataclasses.replace(blocks.spec.time, is_forecast=False)
        outputs += table_reads(graph, own, [graph.schema.relations[pairs.relations[0]]], PAIRS, keys.of_pairs, time)
    return BoundSpec(dataclasses.replace(blocks.spec, pairs=seeds, outputs=(*blocks.spec.outputs, *outputs)), graph)


def around_subjects(blocks: BoundSpec, own: Table | None = None) -> BoundSpec:
    """The same blocks, from whichever seeds the graph has, such that no seed's answer depends on another seed."""
    if blocks.graph.manifest.pairs is None:
        return around_rows(blocks) if blocks.graph.manifest.seeds else blocks
    is_link = predicts_links(blocks.graph)  # A link sees every edge, and a labelled edge every edge but itself.
    return around_pairs(blocks, 0, 0, own, hides=not is_link, is_apart=not is_link)


def around_rows(blocks: BoundSpec) -> BoundSpec:
    """The same blocks, from the vertex of each row of a table of labels."""
    outputs = (*blocks.spec.outputs, *_label_reads(blocks.graph))
    return BoundSpec(dataclasses.replace(blocks.spec, pairs=PairSeeds(0, 0, (), ends=1), outputs=outputs), blocks.graph)


def pairs_sharing_negative(batch_size: int) -> int:
    """Where pairs have times, a negative is as of one pair's, and also serves those that come next."""
    return math.ceil(batch_size / _STRETCHES_OF_TIME)


def _label_reads(graph: Graph) -> list[Read]:
    label = graph.manifest.label
    return [label_read(label, PAIRS)] if label and LABEL in seed_table_of(graph).fields else []


def _with_walk(graph: Graph, seeds: PairSeeds) -> PairSeeds:
    """Hard negatives lie two hops from the source or, if those would end on the source's type, from the target."""
    pairs, relations = pairs_of(graph), graph.schema.relations
    forward = tuple(pairs.relations)
    either_way = tuple(dict.fromkeys(number for family in pairs.hidden_in for number in family))
    if all(relations[number].sources == relations[number].targets for number in forward):
        return dataclasses.replace(seeds, walk=(either_way, either_way))
    leaving = {name for number in either_way for name in relations[number].sources}
    if not leaving & {name for number in forward for name in relations[number].targets}:
        raise InputError(f"Hard negatives need reverse edges, which {graph.path} lacks. Import it with --with_reverse.")
    return dataclasses.replace(seeds, walk=(either_way, forward), walks_from_targets=True)
