import math
import tempfile
from pathlib import Path

import numpy as np
import pytest
import xxhash
from hypothesis import given
from hypothesis import strategies as st

from tfcurva.store.columns import ColumnWriter, group_layout


def crossings(row_bytes, block):
    """How many more blocks than it must each row of two groups touches."""
    group_rows, group_bytes = group_layout(row_bytes)
    rows = np.arange(2 * group_rows)
    starts = rows // group_rows * group_bytes + rows % group_rows * row_bytes
    return (starts + row_bytes - 1) // block - starts // block + 1 - math.ceil(row_bytes / block)


def test_padding_never_exceeds_an_eighth():
    for row_bytes in range(1, 20_000):
        group_rows, group_bytes = group_layout(row_bytes)
        assert group_rows * row_bytes <= group_bytes <= group_rows * row_bytes * 1.125


@pytest.mark.parametrize("width", [1, 3, 100, 128, 200, 256, 500, 1024, 1433, 3703])
def test_common_widths_cross_no_page_needlessly(width):
    assert not crossings(4 * width, 4096).any()


def test_a_row_of_just_over_half_a_page_is_padded_to_sectors_and_not_to_a_page():
    assert group_layout(2408) == (1, 2560)
    assert not crossings(2408, 512).any()


@given(st.integers(1, 1500), st.lists(st.integers(0, 40), max_size=6))
def test_the_file_does_not_depend_on_how_rows_are_chunked(width, chunk_sizes):
    rows = np.random.default_rng(0).standard_normal((sum(chunk_sizes), width), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        writer = ColumnWriter(Path(folder, "rows"), "float32", width)
        for chunk in np.split(rows, np.cumsum(chunk_sizes, dtype=int)):
            writer.append(chunk)
        column, data = writer.finish(), Path(folder, "rows").read_bytes()
    assert (column.rows, column.size, column.xxh3) == (len(rows), len(data), xxhash.xxh3_128_hexdigest(data))
    for row, values in enumerate(rows):
        start = row // column.group_rows * column.group_bytes + row % column.group_rows * 4 * width
        assert data[start : start + 4 * width] == values.tobytes()
