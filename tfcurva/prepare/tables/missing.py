"""The words that stand for a missing value, as SQL conditions on trimmed text."""

from collections.abc import Iterable

from tfcurva.prepare.database import literal
from tfcurva.prepare.options import ImportOptions

# What databases, pandas and spreadsheets write, and nobody means as a name.
_MARKERS = ("\\N", "NULL", "NaN", "#N/A", "<NA>", "NaT")
# These may be names too, such as Namibia's code.
_ABBREVIATIONS = ("NA", "N/A", "n/a", "null", "nan")
SPREADSHEET_ERROR = r"#(N/A|REF!|VALUE!|DIV/0!|NAME\?|NUM!|NULL!)"
# Among numbers there is no doubt, in any letter case. Among names, `none` is a name.
WORDS_AMONG_NUMBERS = ("na", "n/a", "nan", "null", "none", "#n/a")


def is_among(text: str, words: Iterable[str]) -> str:
    listed = ", ".join(map(literal, words))
    return f"{text} IN ({listed})" if listed else "false"


def is_marker(text: str, options: ImportOptions) -> str:
    """Whether the text is missing beyond doubt."""
    return _is_empty_or_among(text, _MARKERS, options)


def is_null_marker(text: str, options: ImportOptions) -> str:
    """For ids and types, which `--missing` leaves alone: 0 may be a missing age, and a vertex too."""
    return is_among(text, [word for word in _MARKERS if word not in options.not_missing])


def is_abbreviation(text: str, options: ImportOptions) -> str:
    return is_among(text, [word for word in _ABBREVIATIONS if word not in options.not_missing])


def is_missing_name(word: str) -> bool:
    return word in ("", *_MARKERS, *_ABBREVIATIONS)


def is_missing_word(word: str) -> bool:
    return word in ("", *_MARKERS) or word.lower() in WORDS_AMONG_NUMBERS


def is_missing(text: str, options: ImportOptions) -> str:
    return _is_empty_or_among(text, _MARKERS + _ABBREVIATIONS, options)


def is_missing_number(text: str, options: ImportOptions) -> str:
    words = [word for word in WORDS_AMONG_NUMBERS if word not in map(str.lower, options.not_missing)]
    return f"({is_missing(text, options)} OR {is_among(f'lower({text})', words)})"


def is_given_as_missing(text: str, options: ImportOptions) -> str:
    """Whether `--missing` names the text, or its number in another spelling: `-999.0` for `-999`."""
    numbers = ", ".join(f"TRY_CAST({literal(word)} AS DOUBLE)" for word in options.missing)
    if not numbers:
        return "false"
    return f"({is_among(text, options.missing)} OR coalesce(TRY_CAST({text} AS DOUBLE) IN ({numbers}), false))"


def or_null(text: str, options: ImportOptions) -> str:
    return f"CASE WHEN NOT {is_missing(text, options)} THEN {text} END"


def _is_empty_or_among(text: str, words: Iterable[str], options: ImportOptions) -> str:
    words = [word for word in words if word not in options.not_missing]
    return f"({text} IS NULL OR {is_among(text, words)} OR {is_given_as_missing(text, options)})"
