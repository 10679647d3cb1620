"""What the name of a column says about it."""

import re

_KEY_WORDS = ("id", "key", "uuid", "guid", "uid", "pk", "fk", "code", "no", "nr", "num", "number", "ref")
_SURE_KEY_WORDS = _KEY_WORDS[:7]
_OF_OWN_TABLE = ("parent", "manager", "supervisor", "reports", "boss", "referrer", "previous")
_TIME_WORDS = ("time", "timestamp", "ts", "date", "datetime", "at", "created", "dt")
_OF_BEGINNING = ("created", "creation", "event", "order", "purchase", "start", "posted", "signup", "joined")
# A date with such a word is a property of its row, or came after it.
_OF_OTHER_DAYS = (
    *("dob", "birth", "birthday", "birthdate", "born", "death", "updated", "update", "modified", "edited", "last"),
    *("end", "ended", "until", "expiry", "expires", "expiration", "due", "deleted", "closed", "cancelled", "canceled"),
    *("shipped", "delivered", "delivery", "estimated", "required", "returned", "resolved", "churn", "churned"),
)


def words(name: str) -> list[str]:
    """`driverId`, `DRIVER_ID` and `driver id` are the same two."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[^\W_A-Z]+", name)]


def letters(name: str) -> str:
    return "".join(words(name))


def is_key_like(name: str) -> bool:
    parts = words(name)
    return bool(parts) and (parts[-1] in _SURE_KEY_WORDS or parts[0] == "id")


def subject(name: str) -> str:
    """`home_team` for `homeTeamId`."""
    return "_".join(word for word in words(name) if word not in _SURE_KEY_WORDS)


def names_table(column: str, table: str) -> bool:
    """Whether it is the table's name, in the singular or not, and a word such as `id`."""
    spellings = _spellings(table)
    return any(letters(column) in (one + word, word + one) for one in spellings for word in _KEY_WORDS)


def ends_in_table(column: str, table: str) -> bool:
    """As `home_team_id` and `team` do in `teams`."""
    parts = words(column)
    ends = ["".join(parts[start:]) for start in range(len(parts))]
    return any(names_table(end, table) or end in _spellings(table) for end in ends)


def suggests_own_table(column: str) -> bool:
    return bool(set(words(column)) & set(_OF_OWN_TABLE))


def is_time_like(name: str) -> bool:
    return bool(set(words(name)[-1:] + words(name)[:1]) & set(_TIME_WORDS))


def is_of_other_day(name: str) -> bool:
    return bool(set(words(name)) & set(_OF_OTHER_DAYS))


def time_rank(name: str) -> int:
    """The lower, the likelier that the column says when its row came to be."""
    if letters(name) in _TIME_WORDS:
        return 0
    return 1 if set(words(name)) & set(_OF_BEGINNING) else 2


def _spellings(table: str) -> set[str]:
    name = letters(table)
    return {name, name.removesuffix("s"), name.removesuffix("es"), re.sub("ies$", "y", name)}
