"""What a forecast sees of tables that were exported later: nothing that was unknown at its time, and all the rest."""

import datetime
from pathlib import Path

import numpy as np
import pytest
from support import write_text

import tfcurva
from tfcurva.batching.inputs import inputs_of
from tfcurva.inference.raw_values import RawValues

START, CUSTOMERS, ORDERS = np.datetime64("2024-01-01"), 40, 400


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(path, header, rows):
    Path(path).parent.mkdir(exist_ok=True)
    return write_text(Path(path), "".join(f"{line}\n" for line in [header, *(",".join(map(str, row)) for row in rows)]))


def shop(name, day, future):
    """Whatever was not known at noon on that `day` is drawn from the seed `future`."""
    past, later = np.random.default_rng(0), np.random.default_rng(future)
    days, waits = np.sort(past.integers(360, size=ORDERS)), past.integers(1, 9, ORDERS)
    is_known, is_final = days < day, days + waits < day

    def unless(known, draw):
        return np.where(known, draw(past), draw(later))

    buyers = unless(is_known, lambda random: random.integers(CUSTOMERS, size=ORDERS))
    status = unless(is_final, lambda random: random.choice(["kept", "returned"], ORDERS))
    refunds = unless(is_final, lambda random: random.random(ORDERS))
    rows = zip(range(ORDERS), buyers, START + days, START + days + waits, status, refunds, strict=True)
    undated = [(ORDERS + n, later.integers(CUSTOMERS), "", "", "kept", 1) for n in range(5)]
    write(f"{name}/orders.csv", "order_id,customer_id,ordered_at,updated_at,status,refund", [*rows, *undated])
    goods = unless(np.repeat(is_known, 2), lambda random: random.integers(9, size=2 * ORDERS))
    write(f"{name}/order_items.csv", "order_id,product_id", zip(np.arange(2 * ORDERS) // 2, goods, strict=True))
    write(f"{name}/products.csv", "product_id,price", [(n, n + 0.5) for n in range(9)])
    customers = [(n, START - 9, later.integers(ORDERS), np.sum(buyers == n)) for n in range(CUSTOMERS)]
    write(f"{name}/customers.csv", "customer_id,signup_date,last_order_id,n", customers)
    write(f"{name}/complaints.csv", "id,customer_id", enumerate(later.integers(CUSTOMERS, size=300)))
    write(f"{name}/returns.csv", "id,order_id", enumerate(later.choice(ORDERS, 50, replace=False)))
    tfcurva.import_graph(f"{name}.store", tables=name)
    return f"{name}.store"


def seen(store, as_of, vertex_type=None, **options):
    ((batch, *_),) = [
        one if isinstance(one, tuple) else (one,)
        for one in tfcurva.numpy_batches(
            store, as_of=as_of, vertex_type=vertex_type, shuffle=False, **{"fanouts": [-1] * 2} | options
        )
    ]
    return batch


@pytest.mark.parametrize("day", [100, 250])
def test_nothing_that_comes_after_a_seed_changes_its_batch(day):
    noon = f"{START + day} 12:00"
    one, other = (shop(f"shop{future}", day, future) for future in (1, 2))
    np.testing.assert_equal(seen(one, noon, "customers"), seen(other, noon, "customers"))
    # The same test tells the two apart as soon as it may, and what is old enough does arrive.
    with pytest.raises(AssertionError):
        np.testing.assert_equal(*(seen(store, f"{START + day + 3}", "customers") for store in (one, other)))
    graph = tfcurva.open_graph(one)
    orders = tfcurva.Blocks(seen(one, noon, "customers")).vertices(graph.vertex_types.index("orders"))
    is_old = orders.ages > np.timedelta64(10, "D") / np.timedelta64(1, "us")
    assert is_old.any() and (orders.dense[is_old, 0] > 0).all() and not orders.missing[is_old].any()
    now = tfcurva.Blocks(seen(one, "now", "customers", fanouts=[-1]))
    assert np.count_nonzero(now.types == graph.vertex_types.index("complaints")) == 300


def edges_seen(as_of, written, **options):
    write("edges.csv", "src,dst,time", [(0, number, time) for number, time in enumerate(written, 1)])
    tfcurva.import_graph("store", edges="edges.csv", overwrite=True, **options)
    return int(seen("store", as_of, fanouts=[-1])["offsets_0"][1])


@pytest.mark.parametrize(
    ("written", "unknown_at", "known_at"),
    [
        ("2025-01-31", "2025-01-31 23:59", "2025-02-01"),
        ("2025-01-31T00:00:00.000", "2025-01-31 23:59", "2025-02-01"),
        ("20250131", "2025-01-31 23:59", "2025-02-01"),
        ("2024-02", "2024-02-29 23:59", "2024-03-01"),
        ("2016", "2016-12-31 23:59", "2017"),
        ("45292.375", "2024-01-01 09:00", "2024-01-01 09:01"),
        ("2024-07-01 11:00:00 BST", "2024-07-01 10:00", "2024-07-01 10:01"),
        ("2024-07-01 11:00:00 -0400", "2024-07-01 15:00", "2024-07-01 15:01"),
        ("2024-07-01 11:00:00 PM PDT", "2024-07-02 06:00", "2024-07-02 06:01"),
        ("7", "7", "8"),
    ],
)
def test_a_time_is_known_when_its_period_ends(written, unknown_at, known_at):
    assert edges_seen(unknown_at, [written], time_column="time") == 0
    assert seen("store", known_at, fanouts=[-1])["offsets_0"][1] == 1


@pytest.mark.parametrize(
    ("written", "is_time"), [("45292", True), ("1704067200", True), ("20240101", True), ("7", False)]
)
def test_numbers_under_a_name_of_times_are_found_if_they_are_plausible(written, is_time):
    info = tfcurva.import_graph("store", edges=write("edges.csv", "src,dst,time", [(0, 1, written)]))
    assert info.get("times") == ({"edge": "2024-01-01 to 2024-01-01"} if is_time else None)


def test_times_are_printed_as_they_were_written():
    edges_seen("now", ["2015", "2017"], time_column="time")
    assert tfcurva.info("store")["times"] == {"edge": "2015 to 2017"}


def test_a_zone_of_several_meanings_needs_company_and_formats_are_checked():
    assert edges_seen("2024-01-15 17:01", ["2024-01-15 11:00 CST", "2024-07-01 11:00 CDT"]) == 1
    with pytest.raises(tfcurva.InputError, match="row 2: '2024-01-15 11:00 CST' in column 'time' has a zone"):
        edges_seen("now", ["2024-01-15 11:00 CST"])
    assert edges_seen("now", ["2024-07-01 11:00:00"], date_format="%F %T") == 1
    with pytest.raises(tfcurva.InputError, match=r"--date_format.*%s"):
        edges_seen("now", ["5"], date_format="%s")


@pytest.mark.parametrize(
    ("as_of", "timeless", "count"), [("2030-01-01", (), 1), ("now", (), 2), ("2030-01-01", "edge", 2)]
)
def test_an_empty_time_is_unknown_unless_declared_timeless(as_of, timeless, count):
    assert edges_seen(as_of, ["2025-01-31", ""], timeless=timeless) == count


@pytest.mark.parametrize(("pairs", "count"), [([(2, 0), (2, 1), (1, 0)], 3), ([(0, 2), (0, 1), (2, 1), (1, 2)], 0)])
def test_edges_without_times_are_seen_if_they_came_with_their_source(pairs, count):
    write("nodes.csv", "id,at", [(n, START + 9 * n) for n in range(3)])
    tfcurva.import_graph(
        "store", nodes="nodes.csv", edges=write("edges.csv", "src,dst", pairs), vertex_time_column="at"
    )
    assert seen("store", "2030-01-01", fanouts=[-1])["offsets_0"][-1] == count


def test_steps_and_dates_are_not_put_in_one_order():
    write("nodes.csv", "id,at", [(0, START), (1, START)])
    with pytest.raises(tfcurva.InputError, match=r"'time' counts steps, but 'at' of nodes.csv has dates"):
        edges_seen("now", [7], nodes="nodes.csv", vertex_time_column="at", time_column="time")


def payments(**options):
    rows = [(n, START + n, n + 0.5, 1738368000 if n == 390 else "", 1.5, START + n + 30) for n in range(400)]
    write("nodes.csv", "id,at,amount,refunded_at,fee,due_date", rows)
    write("edges.csv", "src,dst", [(1, 0)])
    tfcurva.import_graph(
        "store", nodes="nodes.csv", edges="edges.csv", vertex_time_column="at", overwrite=True, **options
    )
    return seen("store", f"{START + 20}", fanouts=[], features=["amount", "fee"])["dense"] > 0


@pytest.mark.parametrize(
    ("options", "amounts", "fees"),
    [
        ({}, 12, 12),  # One refund came on the eighth day, and is known at its end.
        ({"fixed": ["amount"]}, 400, 12),
        ({"fixed": ["refunded_at"]}, 400, 400),
        ({"known_at": {"amount": "2d", "fee": "refunded_at"}}, 19, 12),
        ({"known_at": {"amount": "-30d"}, "fixed": ["*"]}, 51, 21),
    ],
)
def test_a_column_waits_as_long_as_the_values_or_the_user_say(options, amounts, fees):
    assert payments(**options).sum(axis=0).tolist() == [amounts, fees]


def test_a_new_vertex_waits_for_the_same_columns():
    payments(fixed=["amount"])
    graph = tfcurva.open_graph("store")
    table = inputs_of(graph, ["amount", "fee"]).vertex_types[0]
    assert RawValues(graph, 0).rows(table, {"amount": 2, "fee": 3}, age=0)["dense"].tolist() == [[2, 0]]


def test_an_update_does_not_rewrite_the_past():
    write("users.csv", "id,age,plan", [(1, 30.5, "free"), (2, 40.5, "free")])
    write("edges.csv", "src,dst,time", [(1, 2, "2025-01-31"), (2, 1, "2025-03-31")])
    tfcurva.import_graph("store", nodes="users.csv", edges="edges.csv")
    tfcurva.update("store", "next", nodes=write("new.csv", "id,age,plan", [(1, 30.5, "gone"), (3, 9.5, "paid")]))
    past, now = (seen("next", as_of, fanouts=[]) for as_of in ("2025-03-01", "now"))
    assert "sparse" not in past and past["dense"][:, 0].tolist() == [30.5, 40.5, 9.5]
    assert len(set(now["sparse"][:, 0])) == 3


def test_items_take_their_orders_time_in_an_update_too():
    store = shop("shop", 100, 1)
    write(
        "orders.csv",
        "order_id,customer_id,ordered_at,updated_at,status,refund",
        [(999, 1, "2025-06-01", "", "kept", 1)],
    )
    write("items.csv", "order_id,product_id", [(999, 3)])
    times = tfcurva.update(store, "next", nodes="orders=orders.csv", edges="order_items=items.csv")["times"]
    assert times["orders:order_items:products"].endswith(" to 2025-06-01")
    assert times["products:rev_order_items:orders"].endswith(" to 2025-06-01")


def test_a_weight_is_an_input_where_draws_follow_time():
    write("edges.csv", "src,dst,time,weight", [(0, 1, "2025-01-31", 9.5)])
    tfcurva.import_graph("store", edges="edges.csv")
    tfcurva.update("store", "next", edges=write("new.csv", "src,dst,time,weight", [(0, 1, "2025-02-01", 2)]))
    assert seen("next", "now", fanouts=[-1])["edge_dense_0"].tolist() == [[9.5], [2]]


def test_drawn_splits_of_timed_vertices_are_by_time():
    write("nodes.csv", "id,at,label", [(n, START + n if n < 20 else "", n % 2) for n in range(21)])
    write("edges.csv", "src,dst", [(1, 0)])
    tfcurva.import_graph("store", nodes="nodes.csv", edges="edges.csv", vertex_time_column="at", split_by_key=True)
    tfcurva.update("store", "next", nodes=write("new.csv", "id,at,label", [(30, START + 30, 1)]))
    graph = tfcurva.open_graph("next")
    assert [graph.split(name).tolist() for name in ("train", "valid", "test")] == [[*range(16)], [16, 17], [18, 19, 30]]


def labelled(header, rows, **options):
    if not Path("store").exists():
        write("users.csv", "id,since", [(0, START), (1, START), (2, START + 50)])
        write("edges.csv", "src,dst,time", [(0, 1, START + 1), (0, 1, START + 200)])
        tfcurva.import_graph("store", nodes="users.csv", edges="edges.csv", vertex_time_column="since")
    view = tfcurva.with_labels("store", write("labels.csv", header, rows), **options)

    def days(split):
        ((batch, _),) = tfcurva.numpy_batches(view, split=split, fanouts=[], shuffle=False)
        return (
            (batch["times"][batch["seed_rows"]].astype("datetime64[us]").astype("datetime64[D]") - START)
            .astype(int)
            .tolist()
        )

    return {split: days(split) for split, size in view.splits.items() if size}


@pytest.mark.parametrize("horizon", [0, "7d", datetime.timedelta(days=20)])
def test_no_label_looks_into_a_later_split(horizon):
    splits = labelled("id,cutoff,label", [(0, START + day, day % 2) for day in range(100)], horizon=horizon)
    gap = {0: 1, "7d": 7}.get(horizon, 20)
    assert splits["test"] == [*range(90, 100)] and splits["train"][0] == 0
    assert (splits["valid"][0] - splits["train"][-1], splits["test"][0] - splits["valid"][-1]) == (gap, gap)


def test_a_horizon_holds_for_the_users_own_split_and_a_label_for_no_later_vertex():
    rows = [
        (0, START + 5, 1, "train"),
        (0, START + 60, 0, "train"),
        (2, START + 9, 0, "train"),
        (1, START + 70, 1, "test"),
    ]
    assert labelled("id,time,label,split", rows, horizon="28d") == {"train": [5], "test": [70]}


@pytest.mark.parametrize(
    ("header", "rows", "message"),
    [
        ("id,time,label", [(0, START + 5, 1), (0, START + 9, 0)], "--horizon"),
        ("id,label", [(0, 1), (1, 0)], "--as_of"),
        ("id,asked,answered,label", [(0, START, START, 1)], "'asked' and 'answered'"),
        ("id,time,label", [(2, START + 5, 1)], "before their own vertex"),
        ("id,time,label", [(0, "2030-01-01", 1)], "long after the last edge"),
    ],
)
def test_labels_that_could_see_their_future_are_refused(header, rows, message):
    with pytest.raises(tfcurva.InputError, match=message):
        labelled(header, rows)
