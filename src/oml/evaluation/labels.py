"""Which labels are one class, and which class is the positive one."""

import functools
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from numbers import Number
from typing import Any, NamedTuple

import numpy as np

from oml.core.names import listed
from oml.fitted.answers import SPELLINGS

SCORE_PREFIX = "PROBABILITY_OF_"

_YES_OF = {no: yes for yes, no in reversed(SPELLINGS)}
_YES = frozenset(yes for yes, _ in SPELLINGS)


class Positive(NamedTuple):
    """The positive class, and a sentence for the user if it was a guess."""

    label: Any
    note: str | None = None


def positive_class(
    classes: Sequence[Any],
    positive: Any = None,
    *,
    score: str | None = None,
    counts: Sequence[float] | None = None,
    keyword: str = "positive",
) -> Positive:
    """Choose the positive class among `classes`, spelled as it is there.

    It is `positive` if given; else the class in a `score` named PROBABILITY_OF_<class>; else
    1, True or a spelling of yes; else, given each class's `counts`, the rarer of two. Where
    there is one class only, the answer may be a class that is absent. Errors call the user's
    argument `keyword`.

    >>> positive_class(["No", "Yes"]).label
    'Yes'
    """
    named = score[len(SCORE_PREFIX) :] if score and score.startswith(SCORE_PREFIX) else None
    if positive is not None or named is not None:
        wanted = named if positive is None else _plain(positive)
        found = find_class(wanted, classes)
        if found is None and len(classes) > 1:
            source = f"The score {score!r} names" if positive is None else f"{keyword}= names"
            raise ValueError(
                f"{source} the class {wanted!r}, which is not among {listed(classes)}. "
                f"Pass one of those as {keyword}=."
            )
        if named is not None and positive is not None:
            _check_same_class(find_class(named, classes), found, classes, score)
        return Positive(wanted if found is None else classes[found])
    answers = [_yes_or_no(label) for label in classes]
    if len(classes) <= 2 and answers.count(True) == 1 and _pairs_with_yes(classes, answers):
        return Positive(classes[answers.index(True)])
    if answers == [False]:
        return Positive(_yes_for(classes[0]))
    if counts is not None and len(classes) == 2:
        rarer = classes[0] if counts[0] < counts[1] else classes[1]
        return Positive(
            rarer, f"The rarer class, {rarer!r}, is taken as positive. Pass positive= to choose."
        )
    raise ValueError(
        f"Which of the classes {listed(classes)} is the positive one? Pass it as {keyword}=."
    )


def find_class(label: Any, classes: Sequence[Any]) -> int | None:
    """The position of the one class that `label` spells, or None.

    An equal value wins. Failing that, type, case and outer spaces are ignored; and among yes/no
    classes, any yes matches any yes.
    """
    views: list[Callable[[Any], Any]] = [_plain, _spelling]
    if all(_yes_or_no(other) is not None for other in classes):
        views.append(_yes_or_no)
    for view in views:
        wanted = view(label)
        found = [at for at, other in enumerate(classes) if view(other) == wanted]
        if len(found) == 1:
            return found[0]
        if found:
            raise ValueError(
                f"The label {label!r} could mean any of {listed([classes[at] for at in found])}. "
                "Spell the labels alike in both places."
            )
    return None


def class_position(label: Any, classes: Sequence[Any], argument: str) -> int:
    """As `find_class`, for a label in a user's `argument`, which must name a class."""
    found = find_class(label, classes)
    if found is None:
        raise ValueError(f"{argument} names the class {label!r}. Use {listed(classes)}.")
    return found


@dataclass(frozen=True)
class Classes:
    """The classes of one evaluation, and the class of each actual and predicted label."""

    labels: tuple[Any, ...]
    actual: Mapping[Any, int]
    predicted: Mapping[Any, int]

    @classmethod
    def of(cls, actual: Iterable[Any], *predicted: Iterable[Any]) -> "Classes":
        """Line up sets of distinct labels. Classes are spelled as the actual labels are."""
        actual_as = _merge_spellings(actual)
        predicted_as: dict[Any, Any] = {}
        labels = list(dict.fromkeys(actual_as.values()))
        for group in predicted:
            merged = _merge_spellings(raw for raw in group if raw not in predicted_as)
            matches = _match(list(dict.fromkeys(merged.values())), labels)
            predicted_as |= {raw: matches.get(label, label) for raw, label in merged.items()}
            labels = list(dict.fromkeys([*labels, *predicted_as.values()]))
        position = {label: at for at, label in enumerate(sorted(labels, key=_rank))}
        return cls(
            tuple(position),
            {raw: position[label] for raw, label in actual_as.items()},
            {raw: position[label] for raw, label in predicted_as.items()},
        )

    def actual_labels(self, position: int) -> list[Any]:
        """Every way in which the target spells one class."""
        return [raw for raw, at in self.actual.items() if at == position]

    def lookalikes(self) -> list[Any]:
        """Classes that differ only by case or outer spaces, or are two words for yes or for no."""
        answers = all(_yes_or_no(label) is not None for label in self.labels)
        groups: dict[Any, list[Any]] = {}
        for label in self.labels:
            look = _yes_or_no(label) if answers else str(label).strip().casefold()
            groups.setdefault(look, []).append(label)
        return [label for group in groups.values() if len(group) > 1 for label in group]


def other_class(label: Any) -> Any:
    """A name for the class that is not `label`, where the data holds none."""
    if not isinstance(label, str) and _yes_or_no(label):
        return type(label)(0)
    return f"not {label}"


def _match(guesses: Sequence[Any], known: Sequence[Any]) -> dict[Any, Any]:
    """The known class of each predicted label that has one."""
    same = {label: label for label in known}
    matches = {guess: same[guess] for guess in guesses if guess in same}
    # A label that has its exact twin is taken: "A" must not also claim "a".
    free = [label for label in known if label not in matches]
    answers = all(_yes_or_no(label) is not None for label in [*known, *guesses])
    for guess in guesses:
        found = None if guess in matches else find_class(guess, free)
        if found is not None and (answers or _spelling(guess) == _spelling(free[found])):
            matches[guess] = free.pop(found)
    if guesses and not matches and len(known) + len(guesses) > 2:
        raise ValueError(
            f"The predicted classes ({listed(guesses)}) and the target's ({listed(known)}) "
            "have no label in common. Recode one of them to match the other."
        )
    return matches


def _check_same_class(
    named: int | None, chosen: int | None, classes: Sequence[Any], score: str | None
) -> None:
    if named is not None and chosen is not None and named != chosen:
        raise ValueError(
            f"The score {score!r} is for the class {classes[named]!r}, but positive= is "
            f"{classes[chosen]!r}. Use that class's score, or leave positive= out."
        )


def _pairs_with_yes(classes: Sequence[Any], answers: Sequence[bool | None]) -> bool:
    """False where the yes may be something else, as "T" is beside "C"."""
    yes = _spelling(classes[answers.index(True)])
    return None not in answers or not isinstance(yes, str) or len(yes) > 1


def _merge_spellings(labels: Iterable[Any]) -> dict[Any, Any]:
    """Map each label to its class. Only a yes/no column has several spellings of one class."""
    ordered = sorted(labels, key=lambda label: (len(str(label)), str(label)))
    if any(_yes_or_no(label) is None for label in ordered):
        return {label: _plain(label) for label in ordered}
    first: dict[Hashable, Any] = {}
    return {label: first.setdefault(_spelling(label), _plain(label)) for label in ordered}


def _plain(label: Any) -> Any:
    return label.item() if isinstance(label, np.generic) else label


@functools.lru_cache(maxsize=4096, typed=True)
def _spelling(label: Any) -> Hashable:
    """What is left of a label without its type, case and outer spaces."""
    text = str(label).strip().casefold()
    if text in ("true", "false") and not isinstance(label, str):
        return int(text == "true")
    try:
        number = Decimal(text)
    except InvalidOperation:
        return text
    return number if number.is_finite() else text


def _yes_or_no(label: Any) -> bool | None:
    spelling = _spelling(label)
    if spelling == 1 or spelling in _YES:
        return True
    return False if spelling == 0 or spelling in _YES_OF else None


def _yes_for(no: Any) -> Any:
    if not isinstance(no, str):
        return type(no)(1)
    yes = _YES_OF.get(str(_spelling(no)), "1")
    return yes.upper() if no.isupper() else yes.title() if no.istitle() else yes


def _rank(label: Any) -> tuple[bool, Any]:
    return (False, label) if isinstance(label, Number) else (True, str(label))
