"""`labels`, against loops over the rows."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import shared_data, write_text

import tfcurva
from tfcurva import InputError

START, DAY = pd.Timestamp("2025-01-01"), pd.Timedelta(days=1)
SCHEMA = """
[people]
key = "name"
time = "joined"
[orders]
key = "id"
time = "at"
fixed = ["*"]
references = { buyer = "people", seller = "people" }
roles = { status = "category", note = "text" }
[gifts]
edges = true
time = "at"
fixed = ["*"]
references = { buyer = "people", seller = "people" }
roles = { status = "category", note = "text" }
"""
AGGREGATES = {
    "count(*) = 0": lambda rows: int(rows.empty),
    "sum(amount)": lambda rows: rows["amount"].sum(),
    "avg(Amount) -- as usual": lambda rows: rows["amount"].mean(),
    "count(*) FILTER (status IN ('s3', 's39') AND amount > 10.1)": lambda rows: (
        rows["status"].isin(["s3", "s39"]) & (rows["amount"] > 10.1)
    ).sum(),
    "count(DISTINCT status) + count(DISTINCT seller)": lambda rows: rows["status"].nunique() + rows["seller"].nunique(),
    "count(*) FILTER (hour(\"at\") = 0 OR buyer = 'p1')": lambda rows: (
        (rows["at"].dt.hour == 0) | (rows["buyer"] == "p1")
    ).sum(),
}


@pytest.fixture(scope="module")
def market(tmp_path_factory):
    """Many events lie on the very bounds of a window. The same rows are vertices and edges."""
    folder, random = tmp_path_factory.mktemp("market"), np.random.default_rng(0)
    people = pd.DataFrame({"name": [f"p{n}" for n in range(30)], "joined": START + DAY * random.integers(-9, 30, 30)})
    people.loc[:4, "joined"] = pd.NaT
    orders = pd.DataFrame(
        {
            "buyer": random.choice(people["name"], 500),
            "seller": random.choice(people["name"], 500),
            "at": START + DAY / 2 * random.integers(120, size=500),
            "amount": random.choice([10.1, 0.3, 99.99, np.nan], 500),
            "status": random.choice([*(f"s{n}" for n in range(40)), None], 500),
            "note": "so so",
        }
    )
    (folder / "tables").mkdir()
    for name, table in {"people": people, "gifts": orders, "orders": orders.assign(id=range(500))}.items():
        table.to_parquet(folder / "tables" / f"{name}.parquet")
    tfcurva.import_graph(folder / "store", tables=folder / "tables", schema=write_text(folder / "s.toml", SCHEMA))
    return folder, people, orders


def labels_of(market, label="count(*)", **options):
    folder, out = market[0], market[0] / "labels.parquet"
    usual = {"vertex_type": "people", "events": "orders", "via": "buyer", "horizon": "7d", "overwrite": True}
    return tfcurva.labels(folder / "store", out, label=label, **usual | options), pd.read_parquet(out)


@settings(max_examples=24)
@given(
    st.sampled_from(list(AGGREGATES)),
    st.sampled_from(["orders", "gifts"]),
    st.sampled_from(["buyer", "seller"]),
    st.integers(5, 25),
    st.integers(8, 25),
    st.none() | st.integers(2, 9),
)
def test_labels_equal_brute_force(market, label, events, via, horizon, every, active):
    _, people, orders = market
    spans = {"horizon": f"{horizon}d", "every": f"{every}d", "active": active and f"{active}d"}
    result, found = labels_of(market, label, events=events, via=via, **spans)
    expected, time = {}, (orders["at"].max() - horizon * DAY).floor("D")
    while time > orders["at"].min():
        for name, joined in people.itertuples(index=False):
            own, past = orders[orders[via] == name], orders[orders["at"] < time]
            exists = name in {*past["buyer"], *past["seller"]} if pd.isna(joined) else joined < time
            if exists and (not active or own["at"].between(time - active * DAY, time, "left").any()):
                expected[name, time] = AGGREGATES[label](own[own["at"].between(time, time + horizon * DAY, "left")])
        time -= every * DAY
    expected = {key: value for key, value in expected.items() if not pd.isna(value)}
    assert {(key, time): value for key, time, value in found.itertuples(index=False)} == pytest.approx(expected, 1e-12)
    assert sum(one["rows"] for one in result["balance"].values()) == result["rows"] == len(found)


def test_a_window_that_the_events_do_not_cover_is_left_out(market):
    result, found = labels_of(market, times=["2025-02-01", "2025-02-27"])
    assert set(found["time"]) == {pd.Timestamp("2025-02-01")} and "2025-02-27 is left out" in result["notices"][0]
    assert "Check its spelling" in labels_of(market, "count(*) FILTER (status = 'S3')")[0]["notices"][0]


@pytest.mark.parametrize(
    ("label", "cause"),
    [
        ("amount", "no single value"),
        ("1", "no single value"),
        ("unnest([count(*), 1])", "no single value"),
        ("list(amount)", r"gives a DOUBLE\[\]"),
        ("count(*), sum(amount)", "not one expression"),
        ("count(*) FROM events; SELECT 1", "second statement"),
        ("count(*) FROM 'labels.parquet' UNION SELECT 1", "not one expression"),
        ("count(*) FROM read_text('s.toml'), events AS other,", "cannot read it|not one expression"),
        ("count(*) + (SELECT count(*) FROM 'labels.parquet')", "a subquery"),
        ("count(*) OVER ()", "a window"),
        ("sum(amont)", "amont.*The columns of the events are: buyer"),
        ("count(*) FILTER (status LIKE 's1%')", "only the commonest values of 'status'"),
        ("max(note)", "its role is text"),
        ("sum((", "cannot read it"),
    ],
)
def test_anything_but_one_aggregate_of_the_events_is_refused(market, label, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        asked = {"vertex_type": "people", "events": "orders", "via": "buyer", "horizon": "7d"}
        tfcurva.labels(market[0] / "store", tmp_path / "out.parquet", label=label, **asked)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"events": "order"}, "but is order. There are: gifts, orders"),
        ({"via": None}, "by buyer and seller. Name one as --via"),
        ({"horizon": "90d"}, "Shorten --horizon"),
        ({"every": "1s"}, "Raise --every"),
    ],
)
def test_a_question_that_the_store_cannot_answer_is_refused(market, options, cause):
    with pytest.raises(InputError, match=cause):
        labels_of(market, **options)


def test_train_and_predict_take_the_question_from_the_file(market, tmp_path):
    folder, _, orders = market
    labels_of(market, "count(*)", horizon="4d", active="3d")
    options = {"model": "temporal", "fanouts": [2], "epochs": 1, "baselines": False, "progress": False}
    result = tfcurva.train(folder / "store", labels=folder / "labels.parquet", model_dir=tmp_path / "run", **options)
    assert "test_rmse" in result and "over its orders in the next 4 days" in (tmp_path / "run/report.html").read_text()
    tfcurva.predict(tmp_path / "run", tmp_path / "now.parquet")
    lately = orders[orders["at"] > orders["at"].max() - 3 * DAY]
    assert set(pd.read_parquet(tmp_path / "now.parquet")["id"]) == set(lately["buyer"])


@pytest.mark.slow
def test_the_published_labels_of_a_grocer_are_reproduced(tmp_path):
    tfcurva.import_graph(tmp_path / "store", tables=shared_data("completejourney"), with_reverse=False)
    for name, label in (("spend", "sum(sales_value)"), ("lapse", "count(*) = 0")):
        expected = pd.read_parquet(shared_data("labels") / f"completejourney-{name}.parquet").drop(columns="split")
        asked = {"vertex_type": "demographics", "events": "transactions", "times": expected["time"].unique()}
        tfcurva.labels(tmp_path / "store", tmp_path / f"{name}.parquet", label=label, horizon="28d", **asked)
        found, expected = pd.read_parquet(tmp_path / f"{name}.parquet"), expected.sort_values(["time", "id"])
        pd.testing.assert_frame_equal(found, expected.reset_index(drop=True), check_dtype=False, rtol=1e-12)
