"""`--with_reverse`: gives each relation a reverse of its own, with the same weights and columns."""

from tfcurva.errors import InputError
from tfcurva.prepare.database import Database
from tfcurva.prepare.edge_order import Direction, sort_edges
from tfcurva.store.manifest import MAX_TYPES
from tfcurva.store.turned_views import reverse_name
from tfcurva.store.writer import StoreWriter


def add_reverses(writer: StoreWriter, database: Database) -> None:
    """Adds the reverses after all the given relations, so that those keep their numbers."""
    given = list(writer.manifest.edge_types)
    if 2 * len(given) > MAX_TYPES:
        raise InputError(
            f"With their reverses, {len(given)} relations would pass the limit of {MAX_TYPES}. Pass --undirected "
            "instead of --with_reverse."
        )
    for relation in given:
        name = reverse_name(relation.name)
        if any(other.name == name for other in given):
            raise InputError(f"The edges already have a relation {name!r}. Rename it, or leave out --with_reverse.")
        sort_edges(writer, database, name, writer.read_edges_back(relation), Direction(reverse=True))
        relation.reverse = name
        turned = writer.manifest.edge_types[-1]
        turned.reverse, turned.columns, turned.codecs = relation.name, list(relation.columns), relation.codecs
        turned.period, turned.dated_by = relation.period, relation.dated_by
