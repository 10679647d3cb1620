"""Runs each page's Python and its `tfcurva` commands, in order, in a folder of its own."""

import contextlib
import re
import runpy
import sqlite3
from pathlib import Path

import duckdb
import numpy as np
import pytest
from pages import has_code, run_page
from support import REPOSITORY

import tfcurva
from tfcurva.cli.main import COMMANDS

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").rglob("*.md"))]
WITH_OWN_TABLES = [PAGES[0], *sorted((REPOSITORY / "docs").glob("tutorials/*.md"))]

SCORE = re.compile(r"\b\d\.\d{3}\b")
CHOSEN = re.compile(r"^\S*(sage|temporal|summaries|embedding)\S*")


def shape_of(line):
    """Its words, without what varies with training: the choice, a score, and a query's results but their ids."""
    if line.startswith("│") and re.search(r"\d", line) and not re.search(r"int64|varchar", line):
        return line.split()[:2]
    return SCORE.sub("SCORE", CHOSEN.sub("CHOSEN", line)).split()


def assert_printed_as_shown(page, printed):
    shown = "".join(re.findall(r"^```text\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)).splitlines()
    for line in (line for line in shown if "─" not in line):
        alike = [one for one in printed.splitlines() if shape_of(one) == shape_of(line)]
        assert alike, f"Nothing like {line!r} was printed."
        np.testing.assert_allclose(
            *(np.float64(SCORE.findall(one)) for one in (alike[-1], line)), atol=0.08, err_msg=line
        )


def write_database(path):
    """Each customer orders weekly, until a day of its own."""
    with contextlib.closing(sqlite3.connect(path)) as database, database:
        database.execute("CREATE TABLE customers (id INTEGER PRIMARY KEY, age INTEGER)")
        database.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY, buyer REFERENCES customers, placed DATE)")
        database.executemany("INSERT INTO customers VALUES (?, ?)", [(key, 20 + key % 7) for key in range(60)])
        database.executemany(
            "INSERT INTO orders (buyer, placed) VALUES (?, date('2025-01-01', ? || ' days'))",
            [(key, day) for key in range(60) for day in range(key % 7, min(30 + 5 * key, 250), 7)],
        )


def check_readme(names):
    assert list(Path("runs/sage").glob("ckpt-0002*")) and "<html" in Path("runs/churn/report.html").read_text()
    firsts = duckdb.sql(
        "SELECT id, \"table\", contribution FROM 'reasons.parquet' WHERE rank = 1 ORDER BY id"
    ).fetchall()
    assert firsts[0][:2] == (0, "orders") and firsts[0][2] > 0.1  # It stopped long ago.


def check_vertices(names):
    rows = duckdb.sql("SELECT id, class = 'leaves' AS leaves FROM 'predictions.parquet' ORDER BY id").fetchnumpy()
    assert rows["id"].tolist() == list(range(2000)) and "The graph helped" in Path("runs/gym/report.html").read_text()
    assert (rows["leaves"] == names["leaves"])[9::10].mean() > 0.8  # The members whose labels were left empty.


def check_recommendations(names):
    rows = duckdb.sql("SELECT id, item FROM 'next.parquet'").fetchall()
    assert sorted(reader for reader, _ in rows) == sorted([f"r{number}" for number in range(500)] * 3)
    assert not set(rows) & set(duckdb.sql("SELECT src, dst FROM 'loans.csv'").fetchall())
    assert np.mean([book.startswith(names["subjects"][int(reader[1:]) % 10]) for reader, book in rows]) > 0.9


def check_related_tables(names):
    query = """
        SELECT max(ordered_at) >= '2025-12-01' AS is_active, any_value(prediction[2]) AS chance
        FROM 'january.parquet' JOIN 'shop/orders.csv' ON id = customer_id GROUP BY id"""
    is_active, chances = duckdb.sql(query).fetchnumpy().values()
    assert len(chances) == 300 and chances[is_active].mean() > chances[~is_active].mean() + 0.2
    reasons = dict(duckdb.sql("SELECT id, reason FROM 'reasons.parquet'").fetchall())
    assert len(reasons) == 300 and "orders" in reasons[1]


def check_keras(names):
    assert names["accuracy"] > 0.8 and 120e6 < tfcurva.info("large")["bytes"] < 140e6


CHECKS = {
    "README.md": check_readme,
    "vertices.md": check_vertices,
    "what-to-read.md": check_recommendations,
    "keras.md": check_keras,
    "next-order.md": check_related_tables,
}


@pytest.mark.parametrize("page", WITH_OWN_TABLES, ids=lambda page: page.name)
def test_the_readme_and_the_tutorials_print_and_write_what_they_say(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_database("shop.sqlite")
    names = run_page(page)
    assert_printed_as_shown(page, "\n".join(capsys.readouterr()))
    CHECKS[page.name](names)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page not in WITH_OWN_TABLES and has_code(page)], ids=lambda page: page.name
)
@pytest.mark.slow
def test_the_code_on_the_page_runs_and_prints_what_it_shows(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    splits = ["train"] * 8 + ["valid", "test"]
    nodes = [f"c{i},{i % 2},{i / 40},{'ab'[i % 2]},{splits[i % 10]}" for i in range(40)]
    (tmp_path / "nodes.csv").write_text("\n".join(["id,x,y,label,split", *nodes]))
    (tmp_path / "edges.csv").write_text("\n".join(["src,dst", *(f"c{i},c{(i + 2) % 40}" for i in range(40))]))
    (tmp_path / "orders.csv").write_text("src,dst\nc1,tea\nc2,rice\n")
    purchases = [f"c{i % 23},p{i % 17},{i % 9},{i % 9 > 5}" for i in range(200)]
    (tmp_path / "purchases.csv").write_text("\n".join(["src,dst,amount,returned", *purchases]))
    events = [f"c{i % 23},p{i % 17},{1_700_000_000 + 86400 * i},{i % 9},{i % 9 > 5}" for i in range(200)]
    (tmp_path / "events.csv").write_text("\n".join(["src,dst,time,amount,returned", *events]))
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables" / "customers.csv").write_text("customer_id,age\n1,30\n2,40\n")
    (tmp_path / "tables" / "orders.csv").write_text("order_id,customer_id,ordered_at\n1,2,2024-01-13\n")
    run_page(page)
    assert_printed_as_shown(page, "\n".join(capsys.readouterr()))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    def anchors(file):
        headings = re.findall(r"^#+ (.*)", file.read_text(), re.MULTILINE)
        return [re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings]

    for link, anchor in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / link if link else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{link}#{anchor}"


def test_the_index_lists_every_public_name_and_command():
    words = set(re.findall(r"\w+", (REPOSITORY / "docs/reference/api.md").read_text().partition("## Each name")[0]))
    assert {*tfcurva.__all__, *tfcurva.ops.__all__, *COMMANDS} - words == set()


def test_each_command_is_a_function_of_its_name():
    assert all(callable(getattr(tfcurva, name)) for name in COMMANDS if name != "import")


def test_the_reference_is_that_of_the_docstrings():
    script = runpy.run_path(str(REPOSITORY / "docs" / "make_reference.py"))
    assert script["PAGE"].read_text() == script["reference"](), "Run python docs/make_reference.py"
