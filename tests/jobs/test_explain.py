"""`explain` and the report, on labels whose cause is known."""

import html.parser
import re

import numpy as np
import pandas as pd
import pytest

import tfcurva
from tfcurva.evaluation.tallies import Decisions
from tfcurva.explanation.search import effects_of

ODD = "<b>weight</b> & 'co'"
CUSTOMERS, PRODUCTS, ORDERS = 500, 300, 2000


@pytest.fixture(scope="module")
def shop(tmp_path_factory):
    """A customer's label is whether the mean of one column of the products of its orders is high."""
    folder, random = tmp_path_factory.mktemp("shop"), np.random.default_rng(0)
    products = pd.DataFrame({"product_id": [f"p{n}" for n in range(PRODUCTS)]})
    products[[ODD, "price", "rating"]] = random.normal(size=(PRODUCTS, 3))
    bought, buyers = random.integers(PRODUCTS, size=ORDERS), np.arange(ORDERS) % CUSTOMERS
    orders = pd.DataFrame({"order_id": range(ORDERS), "customer_id": buyers, "amount": random.normal(size=ORDERS)})
    orders["product_id"], orders["paid_by"] = products["product_id"].values[bought], random.choice(["a", "b"], ORDERS)
    customers = pd.DataFrame({"customer_id": range(CUSTOMERS), "age": random.normal(40, 9, CUSTOMERS)})
    customers["town"] = random.choice(["Ulm", "Hof", "Aue"], CUSTOMERS)
    customers["churned"] = np.where(np.bincount(buyers, products[ODD].values[bought]) > 0, "yes", "no")
    tables = {"customers": customers, "orders": orders, "products": products}
    import_tables(folder, "store", tables)
    return folder, tables


def import_tables(folder, name, tables):
    (folder / f"{name}-tables").mkdir()
    for title, table in tables.items():
        table.to_parquet(folder / f"{name}-tables" / f"{title}.parquet")
    tfcurva.import_graph(folder / name, tables=folder / f"{name}-tables", label_column="churned", split_by_key=True)
    return folder / name


@pytest.fixture(scope="module", params=["auto", "relational"])
def run(shop, request):
    folder = shop[0] / request.param
    epochs = {"epochs": 40, "batch_size": 128, "baselines": False} if request.param == "relational" else {}
    tfcurva.train(shop[0] / "store", model=request.param, model_dir=folder, progress=False, **epochs)
    return folder


def test_the_column_two_tables_away_comes_first(run):
    first, second, *_ = tfcurva.explain(run)["importance"]
    assert (first["table"], first["column"]) == ("products", ODD) and first["value"] > 5 * second["value"]


def test_removing_the_top_reason_from_the_data_moves_an_answer_most(run, shop, tmp_path):
    ids, tables = list(range(60)), shop[1]
    assert tfcurva.explain(run, tmp_path / "why.parquet", vertices=ids, reasons=3)["explained"] == len(ids)
    reasons, predictor = pd.read_parquet(tmp_path / "why.parquet"), tfcurva.Predictor(run)
    assert list(reasons)[:6] == ["id", "rank", "table", "column", "reason", "contribution"]
    served = pd.DataFrame([one for own in predictor.explain(ids, 3) for one in own])
    pd.testing.assert_frame_equal(reasons.drop(columns="id"), served, check_dtype=False, atol=1e-5)

    before, moves = predictor.predict(ids)[:, 1], {}
    columns = [*(("products", name) for name in (ODD, "price", "rating")), ("orders", "amount"), ("customers", "age")]
    for number, (table, column) in enumerate(columns):
        flat = tables[table][column].mean() + 1e-3 * np.random.default_rng(0).normal(size=len(tables[table]))
        predictor.move_to(
            import_tables(tmp_path, f"s{number}", tables | {table: tables[table].assign(**{column: flat})})
        )
        moves[table, column] = before - predictor.predict(ids)[:, 1]
    tops = [one for one in reasons[reasons["rank"] == 1].itertuples() if (one.table, one.column) in moves]
    of_top = np.array([moves[one.table, one.column][one.id] for one in tops])
    of_others = [abs(moves[name][one.id]) for one in tops for name in moves if name != (one.table, one.column)]
    assert len(tops) > 45 and np.abs(of_top).mean() > 3 * np.mean(of_others)
    assert np.corrcoef(of_top, [one.contribution for one in tops])[0, 1] > 0.8

    bought = tables["orders"].merge(tables["products"]).groupby("customer_id")
    for one in (one for one in tops if one.column == ODD):
        own = bought.get_group(one.id)
        said = float(re.search(r" is (\S+), against", one.reason)[1])
        assert any(said == pytest.approx(values.mean(), abs=0.01) for values in (own[ODD], own[ODD].unique()))
        assert one.rows[0] in {f"products {own['product_id'][pick]}" for pick in (own[ODD].idxmax(), own[ODD].idxmin())}


def test_predictions_have_numbers_for_ids_and_a_plain_probability(run, tmp_path):
    tfcurva.predict(run, tmp_path / "all.parquet")
    tfcurva.predict(run, tmp_path / "some.npy", vertices=[3, 4])
    table = pd.read_parquet(tmp_path / "all.parquet")
    assert table["id"].dtype == np.load(tmp_path / "some.ids.npy").dtype == np.int64
    np.testing.assert_array_equal(table["probability"], np.stack(table["prediction"])[:, 1])


def test_the_report_keeps_the_users_names_as_text(run):
    parser, tags, texts = html.parser.HTMLParser(), set(), []
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.add(tag), texts.append
    parser.feed((run / "report.html").read_text())
    assert {"Calibration and lift", "The threshold", "What matters", "Examples", ODD} <= set(texts)
    assert not tags & {"b", "script", "link"} and "none" not in texts


def test_tenths_are_those_of_the_sorted_rows():
    random, tally = np.random.default_rng(0), Decisions(1, is_binary=False)
    logits = random.normal(size=(200, 1))
    labels = (logits + random.normal(size=(200, 1)) > 0).astype(float)
    tally.add(labels, logits)
    order = np.argsort(-logits[:, 0]).reshape(10, 20)
    expected = np.c_[np.full(10, 20), (1 / (1 + np.exp(-logits[order]))).mean(1), labels[order].mean(1)]
    np.testing.assert_allclose(tally.tenths(), expected)
    tied = Decisions(1, is_binary=False)
    tied.add(np.sort(labels, axis=0), np.zeros((200, 1)))
    assert np.allclose(tied.tenths()[:, 2], labels.mean())


def test_the_few_inputs_that_matter_are_found_among_many():
    sizes, trials = np.zeros(1000), []
    sizes[[17, 803]] = -3, 2

    def effect(inputs):
        trials.append(inputs)
        return sizes[inputs].sum()

    found = effects_of(list(range(1000)), effect, 48)
    assert {one: value for one, value in found.items() if value} == {17: -3, 803: 2} and len(trials) <= 48
