"""The names that common tools give to the columns of a graph's tables, in lower case."""

import re
from collections.abc import Collection, Iterable
from typing import NamedTuple


class EdgeNames(NamedTuple):
    source: str
    target: str
    types: tuple[str, ...] = ("type",)


OUR_EDGE_NAMES = EdgeNames("src", "dst")
# The first entry of which a table has both ends applies.
EDGE_NAMES = (
    OUR_EDGE_NAMES,
    EdgeNames(":start_id", ":end_id", (":type",)),  # Neo4j's bulk import, and Neptune's openCypher.
    EdgeNames("_start", "_end", ("_type",)),  # Neo4j's APOC.
    EdgeNames("~from", "~to", ("~label",)),  # Neptune's Gremlin.
    EdgeNames("source", "target"),  # NetworkX through pandas, Gephi and Cytoscape.
    EdgeNames("subject", "object", ("type", "predicate", "relation")),
    EdgeNames("head", "tail", ("type", "relation")),
    EdgeNames("source", "destination"),
    EdgeNames("src_id", "dst_id"),
    EdgeNames("source_id", "target_id"),
    EdgeNames("from_id", "to_id"),
    EdgeNames("from", "to"),  # R's igraph.
)
EDGE_IDS = ("~id", ":id", "edge_id", "edgeid")
VERTEX_IDS = (":id", "~id", "id", "_id")
LIKELY_VERTEX_IDS = ("node_id", "nodeid", "node", "vertex_id", "vertex")
VERTEX_TYPES = (":label", "~label", "_labels")
IGNORED = ":ignore"
SPLIT_WORDS = {"train": "train", "valid": "valid", "test": "test"}
SPLIT_WORDS |= {"training": "train", "val": "valid", "validation": "valid", "dev": "valid", "testing": "test"}
SPREADSHEET_ERROR = r"#(N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!)"
GROUPED_NUMBER = r"[-+]?[1-9]\d{0,2}([,.'\pZ]\d{3})+([.,]\d+)?"  # With separators of thousands.
# Gephi's column `Type` holds these.
DIRECTED, UNDIRECTED = ("directed",), ("undirected", "mutual")

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
# pandas' index after a round trip or in Parquet, and R's row names through readr.
_SAVED_INDEX = re.compile(r"unnamed: 0(\.\d+)*|__index_level_\d+__|\.\.\.1")
# In the first place only: R's and pandas' CSV, and pandas' `reset_index`.
_LEADING_INDEX = ("", "index", "level_0")
_NEO4J_ROLE = re.compile(r".*(:(?:id|start_id|end_id|type|label|ignore))(?:\((.*)\))?(?:\{.*\})?", re.IGNORECASE)
_PROPERTY_TYPE = re.compile(
    r":(int|long|short|byte|float|double|bool|boolean|char|string|date|datetime)(\((single|set)\))?(\[\])?$"
)


def plain_name(name: str) -> str:
    """`weight` for `Weight:int`, and `:id` for `personId:ID(Person)`."""
    if role := _NEO4J_ROLE.fullmatch(name):
        return role[1].lower()
    return _PROPERTY_TYPE.sub("", name.lower())


def id_space(name: str) -> str | None:
    """`Person` for `:START_ID(Person)`. Neo4j's ids are unique only within their space."""
    role = _NEO4J_ROLE.fullmatch(name)
    return role[2] if role else None


def is_saved_index(name: str, place: int) -> bool:
    return bool(_SAVED_INDEX.fullmatch(name.lower())) or (place == 0 and name.lower() in _LEADING_INDEX)


def edge_names_among(names: Collection[str]) -> list[EdgeNames]:
    return [entry for entry in EDGE_NAMES if entry.source in names and entry.target in names]


def is_known_header(fields: Iterable[str]) -> bool:
    """Beside a number, `ID` is Idaho. But pandas names unnamed columns 0, 1, 2, and so on."""
    names = [plain_name(field) for field in fields]
    numbers = [name for name in names if NUMBER.fullmatch(name)]
    are_numbered = len(numbers) > 1 and numbers == [str(place) for place in range(len(numbers))]
    if numbers and not are_numbered:
        return False
    first = next(filter(None, names), "")
    has_id = first in VERTEX_IDS + LIKELY_VERTEX_IDS or ":id" in names or "~id" in names
    return has_id or bool(edge_names_among(names)) or (are_numbered and names == ["", *numbers])
