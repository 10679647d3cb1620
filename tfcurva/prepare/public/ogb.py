"""The Open Graph Benchmark's sets, in each of its four layouts.

The raw files are read directly: the `ogb` package needs torch, holds the graph in memory and asks questions.
"""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from tfcurva.errors import InputError
from tfcurva.prepare.arrays.graph import ArrayGraph, EdgeArrays, Rows, VertexArrays, Whole
from tfcurva.prepare.database import chunk_rows
from tfcurva.prepare.public.download import download
from tfcurva.prepare.public.ogb_files import csv_rows, csv_table, folder_of_splits, npz_names, npz_rows
from tfcurva.prepare.public.ogb_links import add_edge_splits
from tfcurva.prepare.spool import spool
from tfcurva.store.columns import stretches
from tfcurva.store.manifest import DEFAULT_FEATURE, SPLIT_NAMES

PREFIXES = ("ogbn-", "ogbg-", "ogbl-")
# The folder that each set's archive unpacks to.
ARCHIVES = {
    "ogbn-arxiv": "arxiv",
    "ogbn-products": "products",
    "ogbn-proteins": "proteins",
    "ogbn-mag": "mag",
    "ogbn-papers100m": "papers100M-bin",
}
STORED_ONE_WAY = ("ogbn-products", "ogbn-proteins")  # OGB's own loader adds their reverse edges.
_URL = "https://snap.stanford.edu/ogb/data/nodeproppred"
_RELATION_SEPARATOR = "___"


def read_ogb(name: str, root: Path, scratch: Path) -> ArrayGraph:
    folder = _find_folder(name, root)
    raw = folder / "raw"
    layouts = {
        "triplet-type-list.csv.gz": _read_typed_csv,
        "edge_index_dict.npz": _read_typed_npz,
        "data.npz": _read_npz,
        "edge.csv.gz": _read_csv,
    }
    reader = next((reader for marker, reader in layouts.items() if (raw / marker).exists()), None)
    if reader is None:
        raise InputError(f"{raw} is in none of OGB's layouts: it has none of {', '.join(layouts)}.")
    graph = _read_many_graphs(folder, scratch) if name.startswith("ogbg-") else reader(raw, scratch)
    if name.startswith("ogbn-"):
        _add_splits(graph, folder / "split", scratch)
    elif name.startswith("ogbl-"):
        add_edge_splits(graph, folder / "split", scratch)
    graph.role_of_extras = "side"  # Such as the year, by which the set is split.
    return graph


def _find_folder(name: str, root: Path) -> Path:
    names = (name, name.replace("-", "_"), ARCHIVES.get(name, name).lower())
    inside = sorted(path for path in root.glob("*") if path.name.lower() in names)
    for folder in (*inside, root):
        if (folder / "raw").is_dir():
            return folder
    if name not in ARCHIVES:
        raise InputError(f"{root} does not hold {name}, and only these can be downloaded: {', '.join(ARCHIVES)}.")
    archive = download(f"{_URL}/{ARCHIVES[name]}.zip", root)
    with tempfile.TemporaryDirectory(dir=root) as unpacked:
        shutil.unpack_archive(archive, unpacked)
        return Path(unpacked, ARCHIVES[name]).rename(root / ARCHIVES[name])


def _whole(rows: Rows, scratch: Path) -> Whole:
    return Whole(rows.origin, spool(rows.chunks, scratch))


def _only_count(rows: Rows) -> int:
    counts = [count for chunk in rows.chunks for count in chunk.reshape(-1)]
    if len(counts) != 1:
        raise InputError(f"{rows.origin} lists {len(counts)} graphs, but a vertex-classification set has one.")
    return int(counts[0])


def _feature_name(stem: str) -> str:
    """`node-feat` is the default feature, and `node_year` is `year`."""
    return DEFAULT_FEATURE if stem[5:] == "feat" else stem[5:]


def _csv_features(folder: Path, kind: str) -> dict[str, Rows]:
    stems = {path: path.name.removesuffix(".csv.gz") for path in sorted(folder.glob(f"{kind}[-_]*.csv.gz"))}
    return {
        _feature_name(stem): csv_rows(path, "float32" if stem.endswith("feat") else "int64")
        for path, stem in stems.items()
        if stem not in ("node-label", "edge_reltype")
    }


def _csv_label(folder: Path) -> Rows | None:
    path = folder / "node-label.csv.gz"
    return csv_rows(path, "float64") if path.exists() else None


def _csv_edges(name: str, folder: Path, scratch: Path) -> EdgeArrays:
    pairs = _whole(csv_rows(folder / "edge.csv.gz", "int64"), scratch)
    if len(pairs.array) and pairs.array.shape[1] != 2:
        raise InputError(f"{pairs.origin} must have two columns, but has {pairs.array.shape[1]}.")
    sources, targets = (Whole(pairs.origin, end) for end in pairs.array.reshape(-1, 2).T)
    features = {feature: _whole(rows, scratch) for feature, rows in _csv_features(folder, "edge").items()}
    return EdgeArrays(name, sources, targets, features=features)


def _npz_edges(name: str, path: Path, member: str, scratch: Path) -> EdgeArrays:
    ends = _whole(npz_rows(path, member, flat=True), scratch)
    sources, targets = (Whole(ends.origin, end) for end in ends.array.reshape(2, -1))
    return EdgeArrays(name, sources, targets)


def _connect(edges: EdgeArrays, vertices: list[VertexArrays]) -> EdgeArrays:
    """Sets the end types from a name of the form HEAD___RELATION___TAIL, and shortens it to HEAD:RELATION:TAIL."""
    parts, names = edges.name.split(_RELATION_SEPARATOR), [entry.name for entry in vertices]
    if len(parts) != 3 or not {parts[0], parts[2]} <= set(names):
        raise InputError(f"{edges.sources.origin}: {edges.name} must join two of the types {', '.join(names)}.")
    edges.name, edges.source_type, edges.target_type = ":".join(parts), names.index(parts[0]), names.index(parts[2])
    return edges


def _read_csv(raw: Path, scratch: Path) -> ArrayGraph:
    count = _only_count(csv_rows(raw / "num-node-list.csv.gz", "int64"))
    vertices = VertexArrays("vertex", count, _csv_features(raw, "node"), _csv_label(raw))
    return ArrayGraph([vertices], [_csv_edges("edge", raw, scratch)])


def _read_many_graphs(folder: Path, scratch: Path) -> ArrayGraph:
    """As one graph of many components. Each vertex gets its graph's label and split, and its number as `graph`."""
    raw = folder / "raw"
    sizes, edge_counts = (
        _whole(csv_rows(raw / f"num-{kind}-list.csv.gz", "int64"), scratch).array.reshape(-1)
        for kind in ("node", "edge")
    )
    edges = _csv_edges("edge", raw, scratch)
    if (
        len(sizes) != len(edge_counts)
        or edge_counts.sum() != len(edges.sources.array)
        or min(sizes.min(), edge_counts.min()) < 0
    ):
        raise InputError(f"The counts of graphs or edges in {raw} disagree. Download the data set again.")
    starts, edge_ends = np.cumsum(sizes) - sizes, np.cumsum(edge_counts)

    def owners(ends: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for start, stop in stretches(0, int(ends[-1]), chunk_rows(1024)):
            rows = np.arange(start, stop)
            yield rows, np.searchsorted(ends, rows, "right")

    def renumbered(end: Whole) -> Iterator[np.ndarray]:
        for rows, graphs in owners(edge_ends):
            if len(bad := rows[(end.array[rows] < 0) | (end.array[rows] >= sizes[graphs])]):
                raise InputError(f"{end.origin}, row {bad[0] + 1} names a vertex that its graph does not have.")
            yield end.array[rows] + starts[graphs]

    for end in (edges.sources, edges.targets):
        end.array = spool(renumbered(end), scratch)
    vertices = VertexArrays("vertex", int(sizes.sum()), _csv_features(raw, "node"))
    vertices.features["graph"] = Rows(str(raw), (graphs for _, graphs in owners(starts + sizes)))
    if (path := raw / "graph-label.csv.gz").exists():
        labels = _whole(csv_rows(path, "float64"), scratch).array
        if len(labels) != len(sizes):
            raise InputError(f"{path} has {len(labels)} rows, but there are {len(sizes)} graphs.")
        vertices.label = Rows(str(path), (labels[graphs] for _, graphs in owners(starts + sizes)))
    graph = ArrayGraph([vertices], [edges])
    _add_splits(graph, folder / "split", scratch)
    for split in vertices.splits.values():
        members = np.isin(np.arange(len(sizes)), split.array)
        split.array = spool((rows[members[graphs]] for rows, graphs in owners(starts + sizes)), scratch)
    return graph


def _read_npz(raw: Path, scratch: Path) -> ArrayGraph:
    data, labels = raw / "data.npz", raw / "node-label.npz"
    vertices = VertexArrays("vertex", _only_count(npz_rows(data, "num_nodes_list")))
    vertices.label = npz_rows(labels, "node_label") if labels.exists() else None
    edges = _npz_edges("edge", data, "edge_index", scratch)
    for member in npz_names(data):
        if member.startswith("node_"):
            vertices.features[_feature_name(member)] = npz_rows(data, member)
        elif member.startswith("edge_") and member != "edge_index":
            edges.features[_feature_name(member)] = _whole(npz_rows(data, member), scratch)
    return ArrayGraph([vertices], [edges])


def _read_typed_csv(raw: Path, scratch: Path) -> ArrayGraph:
    vertices = []
    for name, counts in csv_table(raw / "num-node-dict.csv.gz", header=True).items():
        features = _csv_features(raw / "node-feat" / name, "node")
        vertices.append(VertexArrays(name, counts[0], features, _csv_label(raw / "node-label" / name)))
    triplets = zip(*csv_table(raw / "triplet-type-list.csv.gz", header=False).values(), strict=True)
    names = [_RELATION_SEPARATOR.join(triplet) for triplet in triplets]
    edges = [_connect(_csv_edges(name, raw / "relations" / name, scratch), vertices) for name in names]
    return ArrayGraph(vertices, edges)


def _read_typed_npz(raw: Path, scratch: Path) -> ArrayGraph:
    counts, index = raw / "num_nodes_dict.npz", raw / "edge_index_dict.npz"
    vertices = {name: VertexArrays(name, _only_count(npz_rows(counts, name))) for name in npz_names(counts)}
    edges = {name: _npz_edges(name, index, name, scratch) for name in npz_names(index)}
    for path in sorted(raw.glob("*.npz")):
        for name in npz_names(path):
            if path.stem == "node-label" and name in vertices:
                vertices[name].label = npz_rows(path, name)
            elif path.stem.startswith("node_") and name in vertices:
                vertices[name].features[_feature_name(path.stem)] = npz_rows(path, name)
            elif path.stem.startswith("edge_") and path != index and name in edges:
                edges[name].features[_feature_name(path.stem)] = _whole(npz_rows(path, name), scratch)
    types = list(vertices.values())
    return ArrayGraph(types, [_connect(entry, types) for entry in edges.values()])


def _add_splits(graph: ArrayGraph, splits: Path, scratch: Path) -> None:
    if folder := folder_of_splits(splits):
        for vertices in graph.vertices:
            own = folder / vertices.name if (folder / vertices.name).is_dir() or len(graph.vertices) > 1 else folder
            for name in SPLIT_NAMES:
                if (path := own / f"{name}.csv.gz").exists():
                    vertices.splits[name] = _whole(csv_rows(path, "int64"), scratch)
        if not any(vertices.splits for vertices in graph.vertices):
            raise InputError(
                f"{folder} has no train.csv.gz. A split_dict.pt is a torch pickle, which tfcurva does not open: "
                "save its arrays there as train.csv.gz, valid.csv.gz and test.csv.gz."
            )
