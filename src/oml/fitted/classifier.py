"""A fitted classifier: everything that scoring, evaluating and storing need."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from oml.fitted.attribute import Attribute, Kind
from oml.fitted.estimator import Estimator
from oml.fitted.reasons import Contributions, TopContributions
from oml.fitted.sketch import IdSketch
from oml.sql import functions as fn
from oml.sql.expressions import Expr
from oml.sql.types import Type, level_name

# The predictors' columns, by name. One that is absent counts as missing in every row.
Columns = Mapping[str, Expr]


class Reason(NamedTuple):
    """All are NULL in a row that has fewer reasons. `value` is text."""

    name: Expr
    value: Expr
    weight: Expr


@dataclass(frozen=True, eq=False)
class Classifier:
    algorithm: str
    # As the user gave them.
    settings: Mapping[str, Any]
    target: str
    # In rising order, as are the members below that have an entry for each class.
    classes: tuple[Any, ...]
    class_counts: tuple[int, ...]
    class_weights: tuple[float, ...] | None
    # costs[actual][predicted]
    costs: tuple[tuple[float, ...], ...] | None
    case_id: str | None
    attributes: tuple[Attribute, ...]
    # What fitting found suspect, in sentences.
    warnings: tuple[str, ...]
    sketch: IdSketch | None
    estimator: Estimator

    @property
    def importance(self) -> dict[str, float]:
        weights = self.estimator.importance.tolist()
        return {a.name: weight for a, weight in zip(self.attributes, weights, strict=True)}

    @property
    def used_attributes(self) -> list[Attribute]:
        return [self.attributes[place] for place in self.estimator.features]

    @property
    def text_or_not(self) -> dict[str, bool]:
        """Whether each predictor is a category, for reading a file whose rows may not show it."""
        return {
            a.name: a.kind is Kind.CATEGORY for a in self.attributes if a.kind is not Kind.EMPTY
        }

    @property
    def probability_names(self) -> list[str]:
        return [f"PROBABILITY_OF_{level_name(label)}" for label in self.classes]

    def probabilities(self, columns: Columns) -> tuple[Expr, ...]:
        return fn.score(self.estimator, self._inputs(columns))

    def unweighted(self, probabilities: Sequence[Expr]) -> Sequence[Expr]:
        """Probabilities taken back to the true base rates, if classes were reweighted."""
        if self.class_weights is None:
            return probabilities
        scaled = [fn.divide(p, w) for p, w in zip(probabilities, self.class_weights, strict=True)]
        total = fn.add(*scaled)
        return [fn.divide(p, total) for p in scaled]

    def predicted_index(self, probabilities: Sequence[Expr]) -> Expr:
        """The likeliest class, or the one of least expected cost. Ties go to the first."""
        if self.costs is None:
            return fn.index_of_greatest(probabilities)
        gains = [
            fn.add(0.0, *(fn.multiply(p, -c) for p, c in zip(probabilities, cs, strict=True) if c))
            for cs in zip(*self.costs, strict=True)
        ]
        return fn.index_of_greatest(gains)

    def label(self, index: Expr) -> Expr:
        return fn.element(self.classes, index)

    def prediction(self, probabilities: Sequence[Expr]) -> Expr:
        return self.label(self.predicted_index(probabilities))

    def contributions(self, columns: Columns, class_index: Expr) -> dict[str, Expr]:
        """With the class's base rate, these add up to its probability."""
        outputs = self._explained(Contributions(self.estimator), columns, class_index)
        by_name = dict(zip((a.name for a in self.used_attributes), outputs, strict=True))
        return {a.name: by_name.get(a.name, fn.constant(0.0)) for a in self.attributes}

    def reasons(
        self, columns: Columns, class_index: Expr, count: int, only_positive: bool = False
    ) -> list[Reason]:
        """The `count` predictors that add most to the class's probability, largest first."""
        names = [attribute.name for attribute in self.used_attributes] or [""]
        values = [fn.as_display_text(columns.get(name, fn.null(Type.TEXT))) for name in names]
        top = TopContributions(self.estimator, count, only_positive)
        outputs = [fn.nan_as_null(e) for e in self._explained(top, columns, class_index)]
        places = [fn.cast(place, Type.INTEGER) for place in outputs[:count]]
        return [
            Reason(fn.element(names, place), fn.choose(place, values), weight)
            for place, weight in zip(places, outputs[count:], strict=True)
        ]

    def _explained(self, how: Contributions, columns: Columns, class_index: Expr) -> Sequence[Expr]:
        return fn.score(how, [fn.cast(class_index, Type.FLOAT), *self._inputs(columns)])

    def _inputs(self, columns: Columns) -> list[Expr]:
        return [attribute.encode(columns.get(attribute.name)) for attribute in self.used_attributes]
