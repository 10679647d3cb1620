"""Runs each page's Python and its `tfcurva` commands, in order, in a folder of its own."""

import re
import runpy

import pytest
from pages import has_code, run_page
from support import REPOSITORY

import tfcurva
from tfcurva.cli.main import COMMANDS

PAGES = [REPOSITORY / "README.md", *sorted((REPOSITORY / "docs").glob("*.md"))]
WITH_OWN_TABLES = [PAGES[0], *sorted((REPOSITORY / "docs").glob("tutorial-*.md"))]


@pytest.mark.parametrize("page", WITH_OWN_TABLES, ids=lambda page: page.name)
def test_the_readme_and_the_tutorials_run_in_an_empty_folder(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_page(page)
    printed = capsys.readouterr()
    for verdict in re.findall(r"^The graph helped.*", page.read_text(), re.MULTILINE):
        assert verdict in printed.out + printed.err


@pytest.mark.parametrize(
    "page", [page for page in PAGES if page not in WITH_OWN_TABLES and has_code(page)], ids=lambda page: page.name
)
@pytest.mark.slow
def test_the_code_on_the_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    splits = ["train"] * 8 + ["valid", "test"]
    nodes = [f"c{i},{i % 2},{i / 40},{'ab'[i % 2]},{splits[i % 10]}" for i in range(40)]
    (tmp_path / "nodes.csv").write_text("\n".join(["id,x,y,label,split", *nodes]))
    (tmp_path / "edges.csv").write_text("\n".join(["src,dst", *(f"c{i},c{(i + 2) % 40}" for i in range(40))]))
    (tmp_path / "orders.csv").write_text("src,dst\nc1,tea\nc2,rice\n")
    (tmp_path / "ratings.csv").write_text("userId,movieId,timestamp\n1,7,900\n1,8,800\n")
    purchases = [f"c{i % 23},p{i % 17},{i % 9},{i % 9 > 5}" for i in range(200)]
    (tmp_path / "purchases.csv").write_text("\n".join(["src,dst,amount,returned", *purchases]))
    events = [f"c{i % 23},p{i % 17},{1_700_000_000 + 3600 * i},{i % 9},{i % 9 > 5}" for i in range(200)]
    (tmp_path / "events.csv").write_text("\n".join(["src,dst,time,amount,returned", *events]))
    labels = [f"c{i % 23},{1_700_100_000 + 9000 * i},{i % 2}" for i in range(60)]
    (tmp_path / "labels.csv").write_text("\n".join(["id,time,label", *labels]))
    (tmp_path / "tables").mkdir()
    (tmp_path / "tables" / "customers.csv").write_text("customer_id,age\n1,30\n2,40\n")
    (tmp_path / "tables" / "orders.csv").write_text("order_id,customer_id,ordered_at\n1,2,2024-01-13\n")
    run_page(page)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\(([^)#:]+)[)#]", page.read_text())
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_the_index_lists_every_public_name_and_command():
    words = set(re.findall(r"\w+", (REPOSITORY / "docs" / "api.md").read_text()))
    assert {*tfcurva.__all__, *tfcurva.ops.__all__, *COMMANDS} - words == set()


def test_the_reference_is_that_of_the_docstrings():
    script = runpy.run_path(str(REPOSITORY / "docs" / "make_reference.py"))
    assert script["PAGE"].read_text() == script["reference"](), "Run python docs/make_reference.py"
