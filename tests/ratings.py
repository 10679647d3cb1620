"""Users who rate the items of their own group, as small stores."""

import numpy as np
from support import write_parquet

import tfcurva

USERS, ITEMS, GROUPS = 60, 40, 4


def rating_rows(seed=0, count=900):
    """With repeated pairs. Whether one is `liked` follows from its `stars`, which are random."""
    random = np.random.default_rng(seed)
    users = random.integers(USERS, size=count)
    items = random.integers(ITEMS // GROUPS, size=count) * GROUPS + users % GROUPS
    stars = random.integers(1, 6, size=count)
    return {
        "src": [f"u{user}" for user in users],
        "dst": (100 + 3 * items).tolist(),
        "stars": stars,
        "liked": np.where(stars > 3, "yes", "no"),
    }


def import_ratings(folder, rows=None, name="store", **options):
    """The user `lonely` rates nothing."""
    users = write_parquet(folder / "users.parquet", id=[*(f"u{user}" for user in range(USERS)), "lonely"])
    edges = write_parquet(folder / "rates.parquet", **(rows or rating_rows()))
    options = {"with_reverse": True, "edge_label_column": "liked", **options}
    tfcurva.import_graph(folder / name, nodes=f"user={users}", edges=f"user:rates:item={edges}", **options)
    return folder / name
