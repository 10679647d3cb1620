"""Tells a table's format, and gives it to its reader. A file that holds no table is refused by its format's name."""

import re
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet

from tfcurva.errors import InputError
from tfcurva.prepare.arrays.files import load_archive, load_array
from tfcurva.prepare.database import Database
from tfcurva.prepare.formats import matrix_market
from tfcurva.prepare.formats.csv_records import read_csv
from tfcurva.prepare.formats.json_records import NODE_LINK_WAY_IN, read_json
from tfcurva.prepare.formats.records import Records, read_parquet
from tfcurva.prepare.formats.text_files import copy_as_utf8, open_bytes
from tfcurva.prepare.options import ImportOptions
from tfcurva.prepare.spool import row_chunks

_EDGE_MEMBERS = ("edges", "edge_index")
_ENDS = pa.schema({"src": pa.int64(), "dst": pa.int64()})
_JSON_SUFFIXES = {".json", ".jsonl", ".ndjson"}
_HEAD_BYTES = 4096
_UTF8_MARK = b"\xef\xbb\xbf"
_JSON_START = re.compile(rb'\s*(\[\s*)?\{\s*"[^"]*"\s*:')
_THROUGH_NETWORKX = "Read it with tfcurva.from_networkx(out, networkx.{}(path))"
_THROUGH_PANDAS = "Save each sheet as CSV, or read it with tfcurva.from_pandas(out, pandas.read_excel(path))"
# How each starts, its name, and the way in.
_OTHER_FORMATS = (
    (rb"\s*<.*<gexf|\s*<gexf", "GEXF", _THROUGH_NETWORKX.format("read_gexf")),
    (rb"\s*<.*<graphml|\s*<graphml", "GraphML", _THROUGH_NETWORKX.format("read_graphml")),
    (rb"\s*<(\?xml|!doctype|html)", "XML or HTML", "Save the table as CSV"),
    (rb"(.*\n)?\s*graph\s*\[\s", "GML", _THROUGH_NETWORKX.format("read_gml")),
    (rb"(.*\n)?\*vertices\s+\d", "Pajek's format", _THROUGH_NETWORKX.format("read_pajek")),
    (rb"\s*(strict\s+)?(di)?graph\b[^\n,]*\s*\{", "Graphviz's DOT", _THROUGH_NETWORKX.format("nx_pydot.read_dot")),
    (rb'\s*\{\s*"directed"\s*:\s*\w+,\s*"multigraph"', "node-link JSON", f"Read it with {NODE_LINK_WAY_IN}"),
    (rb"PK\x03\x04.*(xl/|content_types|docprops|opendocument)", "a workbook (xlsx or ods)", _THROUGH_PANDAS),
    (rb"\xd0\xcf\x11\xe0", "a workbook (xls)", _THROUGH_PANDAS),
    (rb"PK\x03\x04", "a zip archive of several files, or a locked one", "Unpack it, and name the tables inside"),
    (rb".{257}ustar *\0", "a tar archive", "Unpack it, and name the tables inside"),
    (rb"```", "wrapped in a code fence", "Delete the lines that start with ```"),
    (rb"\x1f\x8b", "gzipped", "Unpack it, or give it a name that ends in .gz"),
    (rb"\xfd7zXZ", "packed by xz", "Unpack it"),
    (rb"ARROW1\0", "Arrow's Feather", "Save it as Parquet"),
    (rb"SQLite format 3\0", "an SQLite database", "Pass it as --tables"),
)


def read_records(database: Database, path: Path, copy: Path, options: ImportOptions, least_columns: int) -> Records:
    """`copy` is a free name in the scratch directory, with no suffix."""
    parquet, text = copy.with_suffix(".parquet"), copy.with_suffix(".txt")
    if path.suffix.lower() in (".npy", ".npz"):
        _write_pairs(path, parquet)
        return read_parquet(database, parquet, parquet, options)
    with open_bytes(path) as stream:
        head = stream.read(_HEAD_BYTES).removeprefix(_UTF8_MARK)
    if head.startswith(b"PAR1"):
        if path.suffix.lower() == ".zip":
            raise InputError(f"{path} is Parquet in a zip archive. Unpack it.")
        return read_parquet(database, path, parquet, options)
    _refuse_other_formats(path, head)
    if options.encoding == "utf-8" and b"\0" in head.split(b"\n")[0]:
        way_out = options.advice("For a spreadsheet's Unicode text, pass --encoding=utf-16.", "Save it so.")
        raise InputError(f"{path} is not text in UTF-8. {way_out}")
    copy_as_utf8(path, options.encoding, text)
    if head.lower().startswith(matrix_market.BANNER):
        notes = matrix_market.write_entries(path, text, parquet, database.memory)
        records = read_parquet(database, parquet, parquet, options)
        records.notes, records.row_name = notes, "entry"
        return records
    if _JSON_SUFFIXES & set(map(str.lower, path.suffixes)) or _JSON_START.match(head):
        return read_json(database, path, text, options)
    return read_csv(database, path, text, options, least_columns)


def _refuse_other_formats(path: Path, head: bytes) -> None:
    for start, name, way_in in _OTHER_FORMATS:
        if re.match(start, head, re.DOTALL | re.IGNORECASE):
            raise InputError(f"{path} is {name}, which import does not read as a table. {way_in}.")


def _write_pairs(path: Path, copy: Path) -> None:
    if path.suffix.lower() == ".npy":
        pairs = load_array(path)
    else:
        pairs = next(iter(load_archive(path, _EDGE_MEMBERS).values()), None)
    if pairs is None or pairs.ndim != 2 or 2 not in pairs.shape or pairs.dtype.kind not in "iu":
        raise InputError(
            f"As a table, {path} must hold edges: integers of shape (edges, 2) or (2, edges), in an .npz under the "
            f"name {' or '.join(_EDGE_MEMBERS)}. Other arrays go to --arrays or --feature_file."
        )
    with pyarrow.parquet.ParquetWriter(copy, _ENDS) as writer:
        for chunk in row_chunks(pairs.T if len(pairs) == 2 else pairs):
            writer.write_table(pa.table(list(chunk.T), schema=_ENDS))
