"""Times as users write them, against `datetime`."""

import datetime

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import RawStore, write_parquet, write_text

import tfcurva
from tfcurva.store.splits import Split

MOMENT = int(datetime.datetime(2021, 3, 14, 15, 9, 26, tzinfo=datetime.UTC).timestamp()) * 10**6
MIDNIGHT = MOMENT - MOMENT % (86_400 * 10**6)


def times_of(store):
    raw = RawStore(store)
    return raw.array(raw.manifest["edge_types"][0]["fields"]["#time"]["values"])[:, 0].tolist()


def imported(folder, values, **options):
    rows = "".join(f'{number},0,"{value}"\n' for number, value in enumerate(values))
    table = write_text(folder / "edges.csv", f"src,dst,at\n{rows}")
    tfcurva.import_graph(folder / "store", edges=table, time_column="at", **options)
    return times_of(folder / "store")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1615734566", MOMENT),
        ("1615734566.000001", MOMENT + 1),
        ("1.615734566e9", MOMENT),
        ("1615734566123", MOMENT + 123_000),
        ("1615734566123457", MOMENT + 123_457),
        ("1615734566123457999", MOMENT + 123_457),
        ("-5", -5_000_000),
        ("2021-03-14", MIDNIGHT),
        ("2021-03-14T15:09:26.000001Z", MOMENT + 1),
        ("2021-03-14 17:09:26+02:00", MOMENT),
        ("14/03/2021 15:09:26", MOMENT),
        ("3/14/2021 3:09:26 PM", MOMENT),
        ("14 Mar 2021", MIDNIGHT),
    ],
)
def test_a_time_is_read_to_the_microsecond(tmp_path, text, expected):
    assert imported(tmp_path, [text]) == [expected]


@pytest.mark.parametrize("kind", [pa.timestamp("us"), pa.timestamp("us", "Asia/Tokyo"), pa.int64()])
def test_typed_times_are_read_likewise(tmp_path, kind):
    table = write_parquet(tmp_path / "edges.parquet", src=[0], dst=[1], at=pa.array([MOMENT + 1], kind))
    tfcurva.import_graph(tmp_path / "store", edges=table, time_column="at")
    assert times_of(tmp_path / "store") == [MOMENT + 1]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        (
            ["2021-03-14", "soon", "2021-03-15"],
            r"edges.csv, row 3: 'soon' in column 'at' cannot be read.*--date_format",
        ),
        (["5", "6", "2021-02-30"], "row 4: '2021-02-30'"),
        (["5", "inf"], "row 3: 'inf'"),
        (["01/01/2021", "03/04/2021"], "row 3: '03/04/2021'.*day-first or month-first.*--date_format=%d/%m/%Y"),
        (["13/01/2021", "14/01/2021", "01/13/2021"], "row 4"),
        (["1615734566", "1615734567000", "1615734568"], "row 3.*another unit"),
    ],
)
def test_a_time_in_doubt_is_an_error_with_its_row(tmp_path, values, message):
    with pytest.raises(tfcurva.InputError, match=message):
        imported(tmp_path, values)


def test_a_format_settles_the_doubt(tmp_path):
    assert imported(tmp_path, ["20210314"], date_format="%Y%m%d") == [MIDNIGHT]


def test_an_empty_time_is_kept_as_none_and_is_reported(tmp_path, caplog):
    assert imported(tmp_path, ["5", "\\N"]) == [5_000_000, np.iinfo(np.int64).min]
    assert "1 of the edges of edge have no time" in caplog.text


def test_an_answer_at_another_time_is_no_reverse(tmp_path):
    table = write_text(tmp_path / "edges.csv", "src,dst,at\n0,1,5\n1,0,7\n1,2,9\n2,1,9\n")
    tfcurva.import_graph(tmp_path / "store", edges=table, time_column="at", undirected=True)
    edges = [
        (*edge, time // 10**6)
        for edge, time in zip(RawStore(tmp_path / "store").edges(), times_of(tmp_path / "store"), strict=True)
    ]
    assert edges == [(0, 1, 5), (0, 1, 7), (1, 0, 5), (1, 0, 7), (1, 2, 9), (2, 1, 9)]


@given(times=st.lists(st.integers(0, 6), min_size=1, max_size=40))
def test_each_share_gets_a_time_if_there_are_enough(times):
    splits = Split("time").fit(np.array(times)).assign(np.array(times))
    assert set(splits.tolist()) == set(range(min(len(set(times)), 3)))
