"""Finding columns by name, and saying what is there when one is not."""

import difflib
from collections import Counter
from collections.abc import Iterable, Sequence

_MAX_LISTED = 20

Names = str | Sequence[str] | None


class UnknownColumnError(KeyError, ValueError):
    def __str__(self) -> str:
        return str(self.args[0])


def listed(names: Iterable[object], most: int = _MAX_LISTED) -> str:
    """For a message: as many as stay readable."""
    given = list(names)
    more = f" and {len(given) - most:,} more" if len(given) > most else ""
    return ", ".join(map(repr, given[:most])) + more


def nearest(name: str, known: Iterable[str], cutoff: float = 0.6) -> str | None:
    by_folded = {candidate.casefold(): candidate for candidate in known}
    matches = difflib.get_close_matches(name.casefold(), by_folded, 1, cutoff)
    return by_folded[matches[0]] if matches else None


def unknown_column(name: object, known: Sequence[str]) -> UnknownColumnError:
    match = nearest(str(name), known)
    hint = f"Did you mean {match!r}?" if match else f"The columns are {listed(known)}."
    return UnknownColumnError(f"There is no column {name!r}. {hint}")


def spelling_of(name: str, known: Iterable[str]) -> str | None:
    """`name` itself, else the one known name that differs only by case or outer spaces."""
    alike = {other for other in known if folded(other) == folded(name)}
    return name if name in alike else alike.pop() if len(alike) == 1 else None


def folded(name: str) -> str:
    return name.strip().casefold()


def as_names(names: str | Iterable[str] | None) -> list[str]:
    if names is None:
        return []
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]


def repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]
