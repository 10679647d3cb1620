"""Chooses the relations that a model also follows backwards, since a vertex draws only the edges that leave it."""

import numpy as np

from tfcurva.batching.lookups import Adjacency
from tfcurva.errors import InputError
from tfcurva.models.registry import AUTO, uses_neighbors
from tfcurva.notices import notice
from tfcurva.store.graph import Graph
from tfcurva.store.manifest import MAX_TYPES
from tfcurva.store.reverses import with_reverses
from tfcurva.store.turned_views import is_quick_to_turn, reverse_name, with_turned
from tfcurva.tasks.options import ModelOptions
from tfcurva.tasks.samples import training_positions

_SAMPLED_SEEDS = 512


def in_both_directions(view: Graph, options: ModelOptions, may_turn: bool) -> Graph:
    """Adds the reverse of every relation where the seeds' edges mostly arrive, and otherwise of those between types.

    Within one type, a direction that leaves most seeds with neighbours stays, since a reverse doubles each hop.
    """
    if options.model != AUTO and not uses_neighbors(options.model):
        return view
    store, relations = view.base or view, view.schema.relations
    one_way = [
        number
        for number, relation in enumerate(relations)
        if relation.count and relation.reverse is None and reverse_name(relation.name) not in view.edge_types
    ]
    are_cut_off = bool(one_way) and _edges_mostly_arrive(store, one_way, training_positions(view, _SAMPLED_SEEDS))
    if not are_cut_off:
        is_left_open = options.model == AUTO and not any(isinstance(hop, dict) for hop in options.fanouts or ())
        between_types = [one for one in one_way if not set(relations[one].sources) & set(relations[one].targets)]
        one_way = between_types if is_left_open else []
    numbers = [number for number in one_way if len(with_reverses(store, number)) == 1]
    if not numbers:
        return view
    names = ", ".join(relations[number].name for number in numbers)
    if may_turn and is_quick_to_turn(view, numbers) and len(relations) + len(numbers) <= MAX_TYPES:
        notice(
            f"The edges {names} go one way, so the model also draws along their reverses. Each job makes those "
            f"again, unless {view.path} is imported with --with_reverse."
        )
        return with_turned(view, numbers)
    cause = "they are too many to turn round for each job" if may_turn else "a data service cannot turn them round"
    way_out = f"Import {view.path} with --with_reverse or --undirected"
    if are_cut_off:
        raise InputError(
            f"Most training vertices would have no neighbour, since the edges {names} only arrive at them, and "
            f"{cause}. {way_out}, or pass --model=mlp to use no edge."
        )
    notice(f"The model follows the edges {names} only from their sources, since {cause}. {way_out} to use both ways.")
    return view


def _edges_mostly_arrive(store: Graph, relations: list[int], seeds: np.ndarray) -> bool:
    """Whether more of these vertices have only edges that arrive than have one that leaves."""
    has_none_leaving = np.diff(Adjacency(store, [], fanout=1).lists(seeds)[0]) == 0
    cut_off, num_others = seeds[has_none_leaving], np.count_nonzero(~has_none_leaving)
    if len(cut_off) <= num_others:
        return False
    is_reached = np.zeros(len(cut_off), bool)
    for chunk in (chunk for number in relations for chunk in store.edges(number, only=())):
        is_reached |= np.isin(cut_off, chunk.targets)
        if np.count_nonzero(is_reached) > num_others:
            return True
    return False
