"""What the name of a column says about it."""

import re

_KEY_WORDS = ("id", "key", "uuid", "guid", "uid", "pk", "fk", "code", "no", "nr", "num", "number", "ref")
_SURE_KEY_WORDS = _KEY_WORDS[:7]
_OF_OWN_TABLE = ("parent", "manager", "supervisor", "reports", "boss", "referrer", "previous")
_KINDS = ("type", "status", "category", "class", "kind", "level", "code")
_TIME_WORDS = ("time", "timestamp", "ts", "date", "datetime", "at", "created", "dt")
_YEARS = ("year", "yearid", "yr", "season", "seasonyear", "fiscalyear", "schoolyear")
_OF_BEGINNING = ("created", "creation", "event", "order", "purchase", "start", "posted", "signup", "joined")
_OF_BIRTH = ("dob", "birth", "birthday", "birthdate", "born")
# A date with such a word was written in advance, and so does not show that its row was written again.
_OF_PLANS = (
    *("due", "deadline", "expiry", "expires", "expiration", "until", "limit", "next", "renewal", "required"),
    *("sched", "scheduled", "planned", "estimated", "expected", "promised"),
)
# A date with such a word came after its row.
_OF_LATER_DAYS = (
    *("updated", "update", "modified", "edited", "last", "final", "death", "end", "ended", "deleted", "closed"),
    *("cancelled", "canceled", "shipped", "delivered", "delivery", "returned", "resolved", "churn", "churned"),
)
# With such a word, a time begins a life, and says nothing of when the things in it happened.
_OF_LIFETIMES = (
    *("signup", "sign", "signed", "joined", "join", "registered", "registration", "since", "debut", "first", "hired"),
    *("hire", "founded", "opened", "open", "released", "release", "launched", "launch", "enrolled", "start"),
)
_PEOPLE = (
    *("user", "customer", "client", "member", "person", "people", "account", "household", "player", "employee"),
    *("patient", "student", "author", "reader", "listener", "visitor", "driver", "subscriber"),
)
_THINGS = (
    *("item", "product", "movie", "film", "book", "song", "track", "artist", "album", "game", "video", "app"),
    *("article", "paper", "post", "page", "store", "shop", "business", "company", "team", "course", "tag"),
)
_EVENTS = (
    *("order", "invoice", "receipt", "basket", "sale", "purchase", "transaction", "payment", "booking", "trip"),
    *("session", "visit", "event", "race", "match", "game"),
)
# The two ends of an edge with such words are of one kind.
_OF_ENDS = (
    *(
        "src",
        "dst",
        "source",
        "target",
        "from",
        "to",
        "start",
        "end",
        "head",
        "tail",
        "left",
        "right",
        "origin",
        "dest",
    ),
    *("destination", "node", "vertex", "other", "related", "similar", "friend", "neighbor", "neighbour", "contact"),
    *("parent", "child", "manager", "sender", "recipient", "home", "away", "first", "second", "next", "previous"),
)
_DOERS = ("er", "or", "ee", "ing", "ed")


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


def spellings(table: str) -> set[str]:
    """The letters of its name, in the singular or not."""
    name = letters(table)
    return {name, name.removesuffix("s"), name.removesuffix("es"), re.sub("ies$", "y", name)} - {""}


def is_kind_of(kind: str, table: str) -> bool:
    """Whether the name of a class, such as `Post` or `Blog::Post`, stands for the table."""
    return not spellings(table).isdisjoint([letters(kind), letters(re.split(r"::|[\\.]", kind)[-1])])


def nouns(column: str) -> list[str]:
    """What it may be named after, the fullest first: `hometeam` and `team` for `home_team_id`."""
    parts = words(column)
    ends = ["".join(parts[start:]) for start in range(len(parts))]
    return [noun for end in ends for noun in (*_without_key_word(end), end)]


def names_table(column: str, table: str) -> bool:
    """Whether it is the table's name and a word such as `id`."""
    return bool(spellings(table).intersection(_without_key_word(letters(column))))


def names_a_kind(column: str) -> bool:
    """As `PostTypeId` does."""
    return subject(column).endswith(_KINDS)


def names_a_role(column: str) -> bool:
    """As `buyer_id` and `home_id` do, which some table's rows play."""
    parts = words(subject(column))
    return any(word.endswith(_DOERS) or word in _OF_ENDS + _PEOPLE for word in parts)


def names_two_things(one: str, other: str) -> bool:
    """As `user_id` and `movie_id` do, and `payer` and `payee` or `user_id` and `friend_id` do not."""
    first, second = (words(re.sub(r"\d", "", subject(name))) for name in (one, other))
    if not first or not second or set(first) & set(second) or set(first + second) & set(_OF_ENDS):
        return False
    unknown = [noun for noun in (first[-1], second[-1]) if noun not in _PEOPLE + _THINGS]
    if any(noun.endswith(_DOERS) for noun in unknown) and not {first[-1], second[-1]} & set(_THINGS):
        return False
    return not unknown or (is_key_like(one) and is_key_like(other))


def suggests_own_table(column: str) -> bool:
    return bool(set(words(column)) & set(_OF_OWN_TABLE))


def is_time_like(name: str) -> bool:
    return bool(set(words(name)[-1:] + words(name)[:1]) & set(_TIME_WORDS))


def says_text(name: str) -> bool:
    """As `positionText` does, whose values are names even where they look like numbers."""
    return len(words(name)) > 1 and words(name)[-1] == "text"


def is_year(name: str) -> bool:
    return letters(name) in _YEARS


def may_hold_time(name: str) -> bool:
    """Whether numbers under this name may be times."""
    return is_time_like(name) or is_of_later_day(name) or _has_word(name, _OF_LIFETIMES) or words(name)[-1:] == ["on"]


def is_of_later_day(name: str) -> bool:
    return _has_word(name, _OF_LATER_DAYS) and not is_plan(name)


def is_plan(name: str) -> bool:
    return _has_word(name, _OF_PLANS) and not _has_word(name, ("updated", "modified", "last", "actual"))


def is_of_other_day(name: str) -> bool:
    return _has_word(name, _OF_BIRTH + _OF_PLANS + _OF_LATER_DAYS)


def what_is_planned(name: str) -> str | None:
    """`deptime` for `sched_dep_time`."""
    return "".join(word for word in words(name) if word not in _OF_PLANS) if is_plan(name) else None


def is_event(table: str, time: str, has_references: bool) -> bool:
    """Whether a row's time is that of its children too. That of a person or a thing is only when it began."""
    noun = spellings("".join(words(table)[-1:]))
    if noun.intersection(_EVENTS):
        return not _has_word(time, ("release", "released"))
    is_only_created = _has_word(time, ("created", "creation")) and not has_references
    return not (noun.intersection(_PEOPLE + _THINGS) or _has_word(time, _OF_LIFETIMES) or is_only_created)


def time_rank(name: str) -> int:
    """The lower, the likelier that the column says when its row came to be."""
    if letters(name) in _TIME_WORDS:
        return 0
    return 1 if set(words(name)) & set(_OF_BEGINNING) else 2


def _has_word(name: str, among: tuple[str, ...]) -> bool:
    return not set(words(name)).isdisjoint(among)


def _without_key_word(name: str) -> list[str]:
    stems = [name.removesuffix(word) for word in _KEY_WORDS] + [name.removeprefix(word) for word in _KEY_WORDS]
    return [stem for stem in stems if stem and stem != name]
