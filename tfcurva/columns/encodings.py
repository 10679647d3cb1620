"""How the values of each raw field are made: SQL for one column, and what turns a chunk of those into rows."""

import numpy as np
import pyarrow as pa

from tfcurva.columns.codec import without_zero_fraction
from tfcurva.store.manifest import NO_CATEGORY

DATE_WIDTH = 5
TEXT_WIDTH = 256
SECONDS_PER_DAY = 86_400
_DAYS_PER_WEEK = 7
_WEEKDAY_OF_DAY_ZERO = 3  # 1970 began on a Thursday, and the week begins on Monday.


def category_hashes(texts: str, slots: int) -> str:
    """A list of texts as `slots` integers. MD5 is the same in every release of everything."""
    hashed = f"(md5_number_lower({without_zero_fraction('name')}) >> 1)::BIGINT"
    padded = f"list_resize(coalesce({texts}, []), {slots})"
    return f"list_transform({padded}, lambda name: coalesce({hashed}, ({NO_CATEGORY})::BIGINT))"


def date_rows(lists: pa.Array) -> np.ndarray:
    """From seconds since 1970: the days, and the sine and cosine of the place in the year and in the week."""
    seconds = lists.flatten().to_numpy(zero_copy_only=False)
    days = np.nan_to_num(seconds) / SECONDS_PER_DAY
    year = np.floor(days).astype("datetime64[D]").astype("datetime64[Y]")
    next_year = year + np.timedelta64(1, "Y")
    first_day, next_first_day = (one.astype("datetime64[D]").astype(np.float64) for one in (year, next_year))
    in_year = 2 * np.pi * (days - first_day) / (next_first_day - first_day)
    in_week = 2 * np.pi * (days + _WEEKDAY_OF_DAY_ZERO) / _DAYS_PER_WEEK
    rows = np.stack([days, np.sin(in_year), np.cos(in_year), np.sin(in_week), np.cos(in_week)], axis=-1)
    rows[np.isnan(seconds)] = 0
    return rows.reshape(len(lists), -1)


def text_rows(lists: pa.Array) -> np.ndarray:
    """For each text, its hashed words and pairs of words, and then its hashed runs of letters. Each half has norm 1."""
    from sklearn.feature_extraction.text import HashingVectorizer  # It takes a second to import.

    distinct = lists.flatten().fill_null("").dictionary_encode()
    texts = distinct.dictionary.to_pylist()
    vectorizers = [
        HashingVectorizer(n_features=TEXT_WIDTH // 2, token_pattern=r"\w+", ngram_range=(1, 2)),
        HashingVectorizer(n_features=TEXT_WIDTH // 2, analyzer="char_wb", ngram_range=(3, 4)),
    ]
    rows = np.hstack([vectorizer.transform(texts).toarray() for vectorizer in vectorizers]).astype(np.float16)
    return rows[distinct.indices.to_numpy()].reshape(len(lists), -1)
