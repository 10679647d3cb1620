"""A typed graph with every kind of column, kept as the tables that it was imported from."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa
from support import write_parquet

import tfcurva

TYPES = ["user", "item", "tag"]
RELATIONS = ["user:buys:item", "user:knows:user", "item:has:tag", "item:sold_to:user"]
BUYS, KNOWS, HAS, SOLD_TO = range(4)
CLASSES = 3


class Shop(NamedTuple):
    """`vertices` and `edges` hold a dict of columns for each type and relation. Ids ascend within a type."""

    path: object
    vertices: list
    edges: list


def import_shop(folder, users=60, width=3, degree=4, splits=("train", "test")):
    """Ids interleave and have gaps. Edges repeat, some weigh 0, some users have none, and tags have no column."""
    random = np.random.default_rng(0)
    ids = 3 * random.permutation(users + users // 2 + users // 10)
    user, item, tag = map(np.sort, np.split(ids, [users, users + users // 2]))

    def numbers(*shape):
        return random.standard_normal(shape, np.float32)

    def with_gaps(values):
        return np.where(random.random(len(values)) < 0.2, np.float32("nan"), values)

    def ends(sources, targets, count):
        skewed = (random.random(count) ** 2 * len(sources) * 0.9).astype(int)
        return {"src": sources[skewed], "dst": random.choice(targets, count)}

    count = degree * users
    vertices = [
        {
            "id": user,
            "x": numbers(users, width),
            "age": with_gaps(numbers(users)),
            "zone": random.integers(4, size=users),
            "label": np.arange(users) % CLASSES,
            "split": np.resize(splits, users),
        },
        {"id": item, "size": numbers(len(item), 2)},
        {"id": tag},
    ]
    edges = [
        {
            **ends(user, item, count),
            "weight": random.choice(np.float32([0, 0.5, 1, 4]), count),
            "amount": numbers(count),
            "rebate": with_gaps(numbers(count)),
        },
        ends(user, user, count // 2),
        ends(item, tag, count // 4),
        {
            **ends(item, user, count // 2),
            "price": numbers(count // 2),
            "till": random.choice(["web", "van"], count // 2),
        },
    ]
    tfcurva.import_graph(
        folder / "store",
        nodes=_written(folder, TYPES, vertices),
        edges=_written(folder, RELATIONS, edges),
        category_columns=["zone"],
    )
    return Shop(folder / "store", vertices, edges)


def _written(folder, names, tables):
    files = []
    for name, table in zip(names, tables, strict=True):
        columns = {key: list(one) if one.ndim > 1 else pa.array(one, from_pandas=True) for key, one in table.items()}
        files.append(f"{name}={write_parquet(folder / (name.replace(':', '_') + '.parquet'), **columns)}")
    return files


def weights_of(edges):
    return edges.get("weight", np.ones(len(edges["src"]), np.float32))


def degrees_of(edges, ids):
    return (edges["src"] == ids[:, None]).sum(axis=1)
