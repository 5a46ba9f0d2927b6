"""A fitted model: everything that scoring, evaluating and storing need."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, NamedTuple, Self

from oml.fitted.attribute import Attribute, Kind
from oml.fitted.estimator import Estimator
from oml.fitted.inputs import Inputs, TextScorer
from oml.fitted.partition_keys import is_text, key_name, partition_index
from oml.fitted.reasons import Contributions, TopContributions
from oml.fitted.sketch import IdSketch
from oml.sql import functions as fn
from oml.sql.expressions import Expr, Scorer
from oml.sql.types import Type

# The predictors' columns, by name. One that is absent counts as missing in every row.
Columns = Mapping[str, Expr]


class Function(StrEnum):
    CLASSIFICATION = "classification"
    REGRESSION = "regression"
    ANOMALY_DETECTION = "anomaly_detection"


@dataclass(frozen=True, eq=False)
class Fit:
    """What an algorithm learnt. All but the estimator is stored as JSON."""

    estimator: Estimator
    # Global statistics beside NUM_ROWS, and computed settings, by their upper-case names.
    statistics: Mapping[str, Any] = field(default_factory=dict)
    computed: Mapping[str, Any] = field(default_factory=dict)
    # Whatever else its detail tables need. Never a case id.
    facts: Mapping[str, Any] = field(default_factory=dict)
    # What the user should know, in sentences.
    warnings: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Part:
    """The model of one partition. It knows only the classes that its rows had."""

    # A value of each partition column, as text.
    key: tuple[str | None, ...]
    n_rows: int
    # For each class of the whole model.
    class_counts: tuple[int, ...]
    # None if all of its rows have one class.
    fit: Fit | None

    @property
    def name(self) -> str:
        return key_name(self.key)


class Outputs(tuple[Expr, ...]):
    """The predicted number, or each class's probability."""

    # The place of the row's partition, if the model has partitions.
    partition: Expr | None = None


def _picked(place: Expr, options: Mapping[int, Expr], otherwise: Expr) -> Expr:
    return fn.case([(fn.compare(place, "=", i), value) for i, value in options.items()], otherwise)


class Reason(NamedTuple):
    """All are NULL in a row that has fewer reasons. `value` is text."""

    name: Expr
    value: Expr
    weight: Expr


@dataclass(frozen=True, eq=False)
class Model:
    """As it stands, a model of a quantity. `Classifier` adds classes."""

    algorithm: str
    function: Function
    # As the user gave them.
    settings: Mapping[str, Any]
    target: str | None
    n_rows: int
    case_id: str | None
    attributes: tuple[Attribute, ...]
    # What fitting found suspect, in sentences.
    warnings: tuple[str, ...]
    sketch: IdSketch | None
    fit: Fit
    # Both are empty unless each partition has a model of its own.
    partition_columns: tuple[str, ...]
    parts: tuple[Part, ...]

    @property
    def estimator(self) -> Estimator:
        return self.fit.estimator

    @property
    def n_outputs(self) -> int:
        return 1

    @property
    def importance(self) -> dict[str, float]:
        weights = self.estimator.importance.tolist()
        return {a.label: weight for a, weight in zip(self.attributes, weights, strict=True)}

    @property
    def used_attributes(self) -> list[Attribute]:
        return [self.attributes[place] for place in self.estimator.features]

    @property
    def text_or_not(self) -> dict[str, bool]:
        """Whether each predictor is text, for reading a file whose rows may not show it."""
        known = (a for a in self.attributes if a.kind is not Kind.EMPTY)
        keys = (name for name, values in self.partition_values.items() if is_text(values))
        found = {a.name: a.kind in (Kind.CATEGORY, Kind.WORD) for a in known}
        return found | dict.fromkeys(keys, True)

    @property
    def partition_values(self) -> dict[str, list[str]]:
        """The values that each partition column had, as text."""
        return {
            name: sorted({key for part in self.parts if (key := part.key[at]) is not None})
            for at, name in enumerate(self.partition_columns)
        }

    def outputs(self, columns: Columns) -> Outputs:
        found = self._score(self.estimator, columns)
        if not self.parts:
            return Outputs(found)
        outputs = Outputs(map(fn.nan_as_null, found))
        outputs.partition = self.partition(columns)
        return outputs

    def where_scored(self, value: Expr, output: Expr) -> Expr:
        """NULL where `output` is: a row of an unknown partition has no scores."""
        return fn.case([(fn.not_null(output), value)]) if self.parts else value

    def predicted_index(self, outputs: Sequence[Expr]) -> Expr:
        """The place of the output that the prediction rests on."""
        return fn.constant(0)

    def prediction(self, outputs: Sequence[Expr]) -> Expr:
        return outputs[0]

    def scored(self, columns: Columns) -> dict[str, Expr]:
        """PREDICTION, and any probabilities."""
        return {"PREDICTION": self.prediction(self.outputs(columns))}

    def of_part(self, part: Part) -> Self:
        """One partition that has a fit, as a model of its own."""
        assert part.fit is not None
        return replace(self, n_rows=part.n_rows, fit=part.fit, partition_columns=(), parts=())

    def partition_name(self, columns: Columns) -> Expr:
        return fn.element([part.name for part in self.parts], self.partition(columns))

    def partition(self, columns: Columns) -> Expr:
        values = [columns[name] for name in self.partition_columns]
        return partition_index(values, [part.key for part in self.parts])

    def contributions(self, columns: Columns, output: Expr) -> dict[str, Expr]:
        """With the base rate of the output at that place, these add up to it."""
        names = [attribute.name for attribute in self.used_attributes]
        starts = tuple(at for at, name in enumerate(names) if at == 0 or name != names[at - 1])
        parts = self._score(Contributions(self.estimator, starts), columns, output)
        by_name = dict(zip((names[start] for start in starts), parts, strict=True))
        found = {a.name: by_name.get(a.name, fn.constant(0.0)) for a in self.attributes}
        if not self.parts:
            return found
        partition = self.partition(columns)
        return {name: self.where_scored(value, partition) for name, value in found.items()}

    def reasons(
        self, columns: Columns, output: Expr, count: int, only_positive: bool = False
    ) -> list[Reason]:
        """The `count` predictors that add most to the output at that place, largest first."""
        names = [attribute.label for attribute in self.used_attributes] or [""]
        top = TopContributions(self.estimator, count, only_positive)
        parts = [fn.nan_as_null(part) for part in self._score(top, columns, output)]
        given = {i: columns[name] for i, name in enumerate(names) if name in columns}
        fractions = {i: column for i, column in given.items() if column.type is Type.FLOAT}
        texts = {i: fn.as_display_text(c) for i, c in given.items() if i not in fractions}
        reasons = []
        for found, weight in zip(parts[:count], parts[count:], strict=True):
            place = fn.cast(found, Type.INTEGER)
            # A fraction is formatted once it is picked: a format for each would be slow to plan.
            value = _picked(place, texts, fn.null(Type.TEXT))
            if fractions:
                fraction = fn.as_display_text(_picked(place, fractions, fn.null(Type.FLOAT)))
                value = fn.coalesce(value, fraction)
            reasons.append(Reason(fn.element(names, place), value, weight))
        return reasons

    @cached_property
    def inputs(self) -> Inputs:
        return Inputs(self.attributes, self.estimator.features)

    def _score(self, scorer: Scorer, columns: Columns, *before: Expr) -> tuple[Expr, ...]:
        if self.inputs.text_names:
            scorer = TextScorer(scorer, self.inputs, len(before))
        after = [self.partition(columns)] if self.parts else []
        return fn.score(scorer, self.inputs.columns(columns, before, after))
