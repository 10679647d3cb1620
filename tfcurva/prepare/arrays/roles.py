"""The roles of features that come as arrays, where a whole feature stands for a column."""

import fnmatch
from collections.abc import Iterable

from tfcurva.errors import InputError
from tfcurva.prepare.options import ImportOptions
from tfcurva.store.manifest import DEFAULT_FEATURE, LABEL, EdgeType, Manifest, RawColumn, VertexType

_ROLES_OF_ANY_ARRAY = ("number", "code", "key", "side")


def role_of_array(name: str, options: ImportOptions, usual: str | None = None) -> str | None:
    matches = [role for pattern, role in options.given_roles.items() if _matches(name, pattern)]
    return matches[-1] if matches else usual


def check_roles_name_arrays(names: Iterable[str], options: ImportOptions) -> None:
    names = list(dict.fromkeys(names))
    for pattern in options.given_roles:
        if not any(_matches(name, pattern) for name in names):
            flag = "--roles" if pattern in options.roles else "--ignore_columns"
            raise InputError(f"{flag} names {pattern!r}, but the features are: {', '.join(names) or 'none'}.")


def record_array_roles(
    manifest: Manifest, owner: VertexType | EdgeType, options: ImportOptions, usual: str | None
) -> None:
    """`usual` is the role of every feature but the default one. With none, a feature gets no entry."""
    for name, feature in owner.features.items():
        role = role_of_array(name, options, None if name == DEFAULT_FEATURE else usual)
        if role is None or name == LABEL:
            continue
        column = manifest.files[feature.values]
        holds_categories = role == "category" and "int" in column.dtype
        if role not in _ROLES_OF_ANY_ARRAY and not holds_categories:
            raise InputError(f"The feature {name!r} is an array of {column.dtype}, so its role cannot be {role}.")
        owner.columns.append(RawColumn(name, role, name, 0, column.width))


def _matches(name: str, pattern: str) -> bool:
    return fnmatch.fnmatchcase(name.lower(), pattern.lower())
