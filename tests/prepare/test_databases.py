"""`import --tables` from SQLite, DuckDB and PostgreSQL."""

import contextlib
import itertools
import re
import sqlite3

import adbc_driver_postgresql.dbapi
import duckdb
import postgresql
import pytest
from store_contents import by_keys
from support import shared_data, write_text

import tfcurva
from tfcurva.cli.main import main
from tfcurva.columns.sql import literal
from tfcurva.prepare.databases.postgresql import PostgresqlSnapshot
from tfcurva.prepare.databases.sqlite import SqliteSnapshot

ODD = '"odd ""name""; DROP TABLE who --"'
# No name here tells a key or a reference.
SHOP = f"""
    CREATE TABLE who (size DOUBLE PRECISION, zip VARCHAR(5), nr INTEGER PRIMARY KEY);
    CREATE TABLE {ODD} (code TEXT PRIMARY KEY, "it's" NUMERIC(10, 2));
    CREATE TABLE sale (
        book INTEGER, page INTEGER, sold TIMESTAMP, x INTEGER REFERENCES who (nr), PRIMARY KEY (book, page));
    CREATE TABLE part (
        nr INTEGER PRIMARY KEY, p INTEGER, b INTEGER, y TEXT REFERENCES {ODD} (code),
        FOREIGN KEY (b, p) REFERENCES sale (book, page));
    CREATE TABLE pair (x INTEGER REFERENCES who (nr), y TEXT REFERENCES {ODD} (code), PRIMARY KEY (x, y));
    CREATE TABLE note (who_nr INTEGER, stars INTEGER);
    CREATE TABLE unused (x INTEGER REFERENCES who (nr));
    INSERT INTO who VALUES (NULL, '01067', 1), (2.5, '80331', 2), (3, '80331', 3);
    INSERT INTO {ODD} VALUES ('a', 1.50), ('b', 20);
    INSERT INTO sale VALUES (1, 1, '2024-01-02 10:00:00', 2), (1, 2, '2024-02-03 11:30:00', 3);
    INSERT INTO part VALUES (7, 2, 1, 'a'), (8, 1, 1, NULL);
    INSERT INTO pair VALUES (1, 'a'), (1, 'b'), (3, 'b');
    INSERT INTO note VALUES (1, 5), (3, 4), (3, 1)"""
ODD_NAME = 'odd "name"; DROP TABLE who --'
_numbers = itertools.count()


@pytest.fixture(scope="module")
def server():
    if postgresql.programs() is None:
        pytest.skip("PostgreSQL's server is not installed")
    with postgresql.server() as address:
        yield address


def run_on(address, script):
    with adbc_driver_postgresql.dbapi.connect(address, autocommit=True) as connection, connection.cursor() as cursor:
        for statement in re.split(r";\n", script):
            cursor.execute(statement)


def in_postgresql(server, script):
    name = f"shop{next(_numbers)}"
    run_on(f"{server}postgres", f"CREATE DATABASE {name}")
    run_on(server + name, script)
    return server + name


def in_sqlite(path, script):
    with contextlib.closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)
    return path


def files_of(store):
    return {path.name: path.read_bytes() for path in store.iterdir() if path.name != "manifest.json"}


@pytest.mark.parametrize("kind", ["sqlite", "duckdb", "postgresql"])
def test_what_is_declared_is_followed_and_the_rest_is_found(kind, tmp_path, request):
    source = tmp_path / "it's a shop?.db"
    if kind == "postgresql":
        source = in_postgresql(request.getfixturevalue("server"), SHOP)
    elif kind == "sqlite":
        in_sqlite(source, SHOP)
    else:
        source = tmp_path / "it's a shop.db"
        duckdb.connect(source).execute(SHOP).close()
    info = tfcurva.import_graph(tmp_path / "store", tables=source, with_reverse=False)
    vertices, edges, _ = by_keys(tmp_path / "store")
    assert sorted(edge[:3] for edge in edges) == [
        ("note:who_nr:who", 1, 1),
        ("note:who_nr:who", 2, 3),
        ("note:who_nr:who", 3, 3),
        ("part:b,p:sale", 7, "1|2"),
        ("part:b,p:sale", 8, "1|1"),
        (f"part:y:{ODD_NAME}", 7, "a"),
        ("sale:x:who", "1|1", 2),
        ("sale:x:who", "1|2", 3),
        (f"who:pair:{ODD_NAME}", 1, "a"),
        (f"who:pair:{ODD_NAME}", 1, "b"),
        (f"who:pair:{ODD_NAME}", 3, "b"),
    ]
    assert [vertices["who", key]["size"] for key in (1, 2, 3)] == [None, (2.5,), (3.0,)]
    assert [vertices[ODD_NAME, key]["it's"] for key in "ab"] == [(1.5,), (20.0,)]
    assert info["columns"]["who"]["zip"] == "category" and info["schema"]["sale"]["time"] == ["sold"]
    assert info["schema"]["unused"] == {"skip": True}
    assert postgresql.PASSWORD not in (tmp_path / "store" / "manifest.json").read_text()

    tfcurva.import_graph(tables=source, write_schema=tmp_path / "draft.toml")
    tfcurva.import_graph(tmp_path / "again", tables=source, schema=tmp_path / "draft.toml", with_reverse=False)
    assert files_of(tmp_path / "again") == files_of(tmp_path / "store")


def test_chinook_gives_one_store_from_its_file_and_from_postgresql(server, tmp_path):
    file, statements = shared_data("chinook") / "Chinook_Sqlite.sqlite", []
    with contextlib.closing(sqlite3.connect(f"file:{file}?mode=ro", uri=True)) as source:
        for name, sql in source.execute("SELECT name, sql FROM sqlite_master WHERE type = 'table'").fetchall():
            sql = re.sub(r"[][]", '"', sql).replace("NVARCHAR", "VARCHAR").replace("DATETIME", "TIMESTAMP")
            references = re.findall(r"FOREIGN KEY .*?REFERENCES .*?\)", sql)
            rows = (
                ", ".join("NULL" if value is None else literal(value) for value in row)
                for row in source.execute(f"SELECT * FROM {name}")
            )
            statements[:0] = [re.sub(r",\s*FOREIGN KEY.*", ")", sql, flags=re.DOTALL)]
            statements.insert(1, f'INSERT INTO "{name}" VALUES ({"), (".join(rows)})')
            statements += [f'ALTER TABLE "{name}" ADD {one}' for one in references]
    from_file = tfcurva.import_graph(tmp_path / "file", tables=file)
    assert sum(len(table.get("references", ())) for table in from_file["schema"].values()) == 11
    assert from_file["schema"]["Customer"]["references"] == {"SupportRepId": "Employee"}
    assert tfcurva.import_graph(tmp_path / "server", tables=in_postgresql(server, ";\n".join(statements))) == from_file
    assert files_of(tmp_path / "server") == files_of(tmp_path / "file")


def test_the_types_of_postgresql(server, tmp_path):
    address = in_postgresql(
        server,
        """CREATE TYPE mood AS ENUM ('sad', 'glad');
        CREATE TABLE users (
            id uuid PRIMARY KEY, mood mood, paid money, taste float4[], facts jsonb, photo bytea, is_new boolean);
        CREATE TABLE visits (id numeric(22), user_id uuid REFERENCES users, at timestamptz) PARTITION BY RANGE (id);
        CREATE TABLE early PARTITION OF visits FOR VALUES FROM (0) TO (5);
        CREATE TABLE late PARTITION OF visits DEFAULT;
        CREATE VIEW seen AS SELECT * FROM visits;
        INSERT INTO users VALUES (md5('a')::uuid, 'sad', 1234.5, '{1,2}', '{}', '\\xff00', true);
        INSERT INTO visits VALUES (1, md5('a')::uuid, '2024-01-01 12:30+02'), (1e21, md5('a')::uuid, 'infinity')""",
    )
    info = tfcurva.import_graph(tmp_path / "store", tables=address)
    vertices, _, _ = by_keys(tmp_path / "store")
    assert info["vertex_types"] == {"users": 1, "visits": 2} and ("visits", str(10**21)) in vertices
    user = vertices["users", "0cc175b9-c0f1-b6a8-31c3-99e269772661"]
    assert (user["paid"], user["taste"], user["is_new"]) == ((1234.5,), (1, 2), (1,))
    assert info["times"]["visits"] == "2024-01-01 10:30 to 2024-01-01 10:30"


@pytest.mark.parametrize("snapshot", [SqliteSnapshot, PostgresqlSnapshot])
def test_what_is_written_during_the_import_is_not_seen(snapshot, tmp_path, request, monkeypatch):
    if snapshot is SqliteSnapshot:
        source, write = in_sqlite(tmp_path / "shop.db", f"PRAGMA journal_mode = WAL; {SHOP}"), in_sqlite
    else:
        source, write = in_postgresql(request.getfixturevalue("server"), SHOP), run_on
    read, keys = snapshot.batches, itertools.count(10)

    def batches(*arguments):
        write(source, f"INSERT INTO who VALUES (1, '1', {next(keys)})")
        return read(*arguments)

    monkeypatch.setattr(snapshot, "batches", batches)
    assert tfcurva.import_graph(tmp_path / "store", tables=source)["vertex_types"]["who"] == 3 < next(keys) - 10


def test_sqlite_values_of_mixed_kinds_and_a_reference_to_a_unique_column(tmp_path):
    source = in_sqlite(
        tmp_path / "odd.db",
        """CREATE TABLE Lands (id INTEGER PRIMARY KEY, code TEXT UNIQUE);
        CREATE TABLE towns (id INTEGER PRIMARY KEY, size INTEGER, lies REFERENCES LANDS (CODE));
        INSERT INTO Lands VALUES (1, 'fr'), (2, 'de');
        INSERT INTO towns VALUES (1, 5, 'de'), (2, '', 'fr'), (3, 2.5, 'de')""",
    )
    tfcurva.import_graph(tmp_path / "store", tables=source, with_reverse=False)
    vertices, edges, _ = by_keys(tmp_path / "store")
    assert [vertices["towns", key]["size"] for key in (1, 2, 3)] == [(5,), None, (2.5,)]
    assert sorted(edge[1:] for edge in edges) == [(1, "de"), (2, "fr"), (3, "de")]


def test_a_failure_names_its_cause_but_no_password_and_writes_nothing(server, tmp_path, capsys):
    address, secret = in_postgresql(server, SHOP), postgresql.PASSWORD
    run_on(address, f"CREATE USER bob PASSWORD '{secret}';\nGRANT SELECT ON who, sale TO bob")
    schema = write_text(tmp_path / "schema.toml", "[absent]\nskip = true")
    cut = write_text(tmp_path / "cut.db", "SQLite format 3\0" + "x" * 200)
    for words, cause in [
        ([f"--tables=postgresql://ann:{secret}@127.0.0.1:{postgresql.free_port()}/shop"], "Connection refused"),
        ([f"--tables={address.replace(secret, secret + 'x')}"], "authentication failed"),
        ([f"--tables={server.replace(':' + secret, '')}absent?password={secret}"], '"absent" does not exist'),
        ([f"--tables={address.replace(secret, secret + '%zz')}"], "%40"),
        ([f"--tables={address.replace(secret, secret + '/x')}"], "%40"),
        ([f"--tables={address.replace('postgresql', 'mysql')}"], "is none"),
        ([f"--tables={address.replace('ann', 'bob')}"], "Cannot read table note"),
        ([f"--tables={address}", f"--schema={schema}"], r"table \[absent\]"),
        ([f"--tables={cut}"], "cut.db"),
        ([address], "Got the arguments"),
    ]:
        with pytest.raises(SystemExit) as stop:
            main(["import", *words, f"--out={tmp_path / 'store'}"])
        said = f"{stop.value} {capsys.readouterr()}"
        assert re.search(cause, said) and secret not in said
        assert sorted(tmp_path.iterdir()) == [cut, schema]
