"""A linear model as an estimator, in both forms: the kernel and plain SQL."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property, reduce
from typing import Self

import numpy as np

from oml.fitted.estimator import Estimator
from oml.fitted.links import chance_expressions, within
from oml.learn.linear import Design, Role
from oml.learn.linear.links import Link, chances, outputs_of
from oml.learn.linear.scoring import add_changes, add_scores
from oml.sql import functions as fn
from oml.sql.expressions import Expr
from oml.sql.types import Type

MOST_FACTORS = 3
# Over a shorter step, the slope of a link would be lost in rounding, so it is interpolated.
_SHORT = 1e-4
# So many scores stay in the processor's cache while every predictor adds to them.
_TILE_SCORES = 2**16


class LinearEstimator(Estimator):
    """Scores that are linear in the columns of a design, and in products of them.

    With the identity link, the one score is the prediction. With another link, one score gives
    two classes: the probability of the class at the place `modelled`, and the rest. Several
    scores each set one class against the others, and their probabilities are scaled to sum to 1.

    coefficients : (n_columns + len(products),) or (that, n_scores); the intercept is first
    products : the design's columns that each further term multiplies, two or three
    calibration : (2, n_scores), a slope and an offset that each score gets before the link
    """

    kind = "linear"

    def __init__(
        self,
        design: Design,
        coefficients: np.ndarray,
        link: Link = Link.IDENTITY,
        products: Sequence[Sequence[int]] = (),
        calibration: np.ndarray | None = None,
        modelled: int = 1,
    ) -> None:
        self.design, self.link, self.modelled = design, link, modelled
        self.products = [tuple(map(int, factors)) for factors in products]
        self.coefficients = np.array(coefficients, np.float64).reshape(len(coefficients), -1)
        n_scores, n_columns = self.coefficients.shape[1], design.n_columns
        plain = np.repeat([[1.0], [0.0]], n_scores, axis=1)
        self.calibration = plain if calibration is None else np.reshape(calibration, plain.shape)
        self._validate()
        calibrated = (self.coefficients * self.calibration[0]).T
        self._intercepts = calibrated[:, 0] + self.calibration[1]
        self._weights = np.zeros((n_scores, n_columns + 1))
        self._weights[:, 1:-1] = calibrated[:, 1:n_columns]
        self._product_weights = calibrated[:, n_columns:].T
        self.n_features = design.n_features
        self.n_outputs = 1 if link is Link.IDENTITY else max(2, n_scores)
        used = np.count_nonzero(self._weights[:, :-1], axis=0) > 0
        used[[column for factors in self.products for column in factors]] = True
        self._features = np.unique(design.column_features[used])
        self.features: list[int] = self._features.tolist()
        self._input_of = np.searchsorted(self._features, design.column_features).tolist()
        self.importance = self._importance()

    def _validate(self) -> None:
        n_terms, n_scores = self.coefficients.shape
        is_whole = (
            n_terms == self.design.n_columns + len(self.products)
            and (n_scores == 1 or (n_scores > 1 and self.link is not Link.IDENTITY))
            and all(2 <= len(factors) <= MOST_FACTORS for factors in self.products)
            and all(0 < c < self.design.n_columns for factors in self.products for c in factors)
            and np.isfinite(self.coefficients).all()
            and np.isfinite(self.calibration).all()
            and self.modelled in (0, 1)
        )
        if not is_whole:
            raise ValueError("its coefficients are not finite, or do not match its design")

    def _importance(self) -> np.ndarray:
        """How far each predictor's part of the scores varies in the sample."""
        design, weights = self.design, self._weights[:, 1:-1]
        features, means = design.column_features[1:], design.means[1:]
        is_level = design.column_codes[1:] >= 0
        roots = np.where(is_level, np.sqrt(np.abs(means)), design.deviations[1:])
        unit = np.abs(weights * roots).max(initial=0) or 1.0
        variances = np.zeros(self.n_features)
        for w in weights / unit:
            variances += np.bincount(features, (w * roots) ** 2, self.n_features)
            variances -= np.bincount(features, w * means * is_level, self.n_features) ** 2
        importance = unit * np.sqrt(np.maximum(variances, 0))
        for factors, w in zip(map(list, self.products), self._product_weights, strict=True):
            size = np.abs(w).max() * design.deviations[factors].prod() / len(factors)
            np.add.at(importance, design.column_features[factors], size)
        return importance

    def to_arrays(self) -> dict[str, np.ndarray]:
        padded = [(*factors, 0)[:MOST_FACTORS] for factors in self.products]
        return self.design.to_arrays() | {
            "coefficients": self.coefficients,
            "link": np.array(self.link.value),
            "products": np.array(padded, np.int64).reshape(-1, MOST_FACTORS),
            "calibration": self.calibration,
            "modelled": np.array(self.modelled),
        }

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        return cls(
            Design.from_arrays(arrays),
            arrays["coefficients"],
            Link(str(arrays["link"])),
            [factors[factors != 0] for factors in arrays["products"]],
            arrays["calibration"],
            int(arrays["modelled"]),
        )

    def linear_scores(self, values: np.ndarray) -> np.ndarray:
        """(n_scores, n_rows): calibrated, and before the link."""
        if len(values) != len(self.features):
            raise ValueError(f"The model takes {len(self.features)} inputs; got {len(values)}.")
        scores = np.repeat(self._intercepts[:, None], values.shape[1], axis=1)
        values = np.ascontiguousarray(values)
        add_scores(values, self._features, self.design.cells, self._weights, scores)
        for weights, product in zip(self._product_weights, self._products(values), strict=True):
            scores += weights[:, None] * product
        return scores

    def score(self, values: np.ndarray) -> np.ndarray:
        size = max(256, _TILE_SCORES // len(self._weights))
        tiles = (values[:, at : at + size] for at in range(0, values.shape[1] or 1, size))
        return np.hstack(
            [outputs_of(self.link, self.linear_scores(t), self.modelled) for t in tiles]
        )

    def contributions(self, values: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """Each predictor's change to the scores, at the rate that turns their sum into the
        change of the output. The factors of a product share its change equally.
        """
        values, rates = np.ascontiguousarray(values), self._rates(values, outputs)
        parts = np.zeros(values.shape)
        add_changes(values, self._features, self.design.cells, self._weights, rates, parts)
        for at, product in enumerate(self._products(values)):
            change = self._product_weights[at] @ rates * (product - self._usual_products[at])
            for column in self.products[at]:
                parts[self._input_of[column]] += change / len(self.products[at])
        return parts

    def _rates(self, values: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """(n_scores, n_rows): how far the row's output moves for each unit of each score."""
        if self.link is Link.IDENTITY:
            return np.ones((1, values.shape[1]))
        scores, (usual, usual_shares, slope, bend) = (
            self.linear_scores(values),
            self._base[..., None],
        )
        steps, shares = scores - usual, chances(self.link, scores)[1]
        slopes = slope + bend * steps
        np.divide(shares - usual_shares, steps, out=slopes, where=np.abs(steps) >= _SHORT)
        if len(scores) == 1:
            return np.where(outputs == self.modelled, slopes, -slopes)
        # For p = q / sum(q), exactly: change(p) = (change(q) - p change(sum(q))) / usual sum(q).
        is_own = np.arange(len(scores))[:, None] == outputs
        probability = (shares * is_own).sum(axis=0) / shares.sum(axis=0)
        return slopes * (is_own - probability) / usual_shares.sum()

    @cached_property
    def _base(self) -> np.ndarray:
        """(4, n_scores): with nothing known, the score, its chance, and a line of short slopes."""
        usual = self.linear_scores(self._nothing)[:, 0]
        below, at, above = (chances(self.link, usual + step)[1] for step in (-_SHORT, 0, _SHORT))
        slope, bend = (above - below) / (2 * _SHORT), (above - 2 * at + below) / (2 * _SHORT**2)
        return np.array([usual, at, slope, bend])

    @property
    def _nothing(self) -> np.ndarray:
        return np.full((len(self.features), 1), np.nan)

    @cached_property
    def _usual_products(self) -> list[float]:
        return [float(product[0]) for product in self._products(self._nothing)]

    def _products(self, values: np.ndarray) -> Iterator[np.ndarray]:
        needed = {column for factors in self.products for column in factors}
        columns = {c: self.design.column(c, values[self._input_of[c]]) for c in needed}
        return (reduce(np.multiply, [columns[c] for c in factors]) for factors in self.products)

    def expressions(self, inputs: Sequence[Expr]) -> list[Expr]:
        scores = self._score_expressions(inputs)
        if self.link is Link.IDENTITY:
            return scores
        pairs = [chance_expressions(self.link, score) for score in scores]
        if len(scores) == 1:
            return list(pairs[0] if self.modelled else reversed(pairs[0]))
        total = fn.add(*(share for _, share in pairs))
        return [fn.divide(share, total) for _, share in pairs]

    def contribution_expressions(self, inputs: Sequence[Expr], output: Expr) -> list[Expr]:
        rates, cells = self._rate_expressions(inputs, output), self.design.cells
        parts: list[list[Expr]] = [[] for _ in inputs]
        for weights, rate in zip(self._weights, rates, strict=True):
            for place, feature in enumerate(self.features):
                change = self._part(weights, feature, inputs[place], cells.fills[feature])
                parts[place].append(fn.multiply(rate, change))
        for at, factors in enumerate(self.products):
            shares = (self._product_weights[at] / len(factors)).tolist()
            change = fn.subtract(self._product(factors, inputs), self._usual_products[at])
            change = fn.multiply(fn.add(*map(fn.multiply, rates, shares)), change)
            for column in factors:
                parts[self._input_of[column]].append(change)
        return [fn.add(*terms) for terms in parts]

    def _rate_expressions(self, inputs: Sequence[Expr], output: Expr) -> list[Expr]:
        if self.link is Link.IDENTITY:
            return [fn.constant(1.0)]
        scores, slopes = self._score_expressions(inputs), []
        shares = [chance_expressions(self.link, score)[1] for score in scores]
        for score, share, base in zip(scores, shares, self._base.T.tolist(), strict=True):
            usual, usual_share, slope, bend = base
            step = fn.subtract(score, usual)
            is_short = fn.compare(fn.absolute(step), "<", _SHORT)
            long = fn.divide(fn.subtract(share, usual_share), fn.case([(is_short, 1.0)], step))
            slopes.append(fn.case([(is_short, fn.add(slope, fn.multiply(bend, step)))], long))
        if len(scores) == 1:
            sign = fn.case([(fn.compare(output, "=", self.modelled), 1.0)], -1.0)
            return [fn.multiply(slopes[0], sign)]
        probability = fn.divide(fn.choose(output, shares), fn.add(*shares))
        is_own = [fn.case([(fn.compare(output, "=", i), 1.0)], 0.0) for i in range(len(scores))]
        return [
            fn.divide(fn.multiply(slope, fn.subtract(own, probability)), self._base[1].sum())
            for slope, own in zip(slopes, is_own, strict=True)
        ]

    def _score_expressions(self, inputs: Sequence[Expr]) -> list[Expr]:
        products = [self._product(factors, inputs) for factors in self.products]
        return [
            fn.add(
                float(self._intercepts[at]),
                *(self._part(weights, f, x) for f, x in zip(self.features, inputs, strict=True)),
                *map(fn.multiply, products, self._product_weights[:, at].tolist()),
            )
            for at, weights in enumerate(self._weights)
        ]

    def _part(
        self, weights: np.ndarray, feature: int, value: Expr, origin: float | None = None
    ) -> Expr:
        """What a predictor adds to a score; with `origin`, beyond what that value would add."""
        design, cells = self.design, self.design.cells
        if design.roles[feature] != Role.CATEGORY:
            weight = weights[cells.starts[feature]] * cells.factors[feature]
            return fn.multiply(self._shifted(feature, value, origin), float(weight))
        columns = np.flatnonzero(design.column_features == feature)
        by_code = np.zeros(design.n_codes[feature])
        by_code[design.column_codes[columns]] = weights[columns]
        by_code -= 0 if origin is None else by_code[int(origin)]
        return fn.element(by_code.tolist(), self._code(feature, value))

    def _product(self, factors: Sequence[int], inputs: Sequence[Expr]) -> Expr:
        return reduce(fn.multiply, [self._column(c, inputs[self._input_of[c]]) for c in factors])

    def _column(self, column: int, value: Expr) -> Expr:
        design = self.design
        feature, code = int(design.column_features[column]), int(design.column_codes[column])
        if code >= 0:
            return fn.case([(fn.compare(self._code(feature, value), "=", code), 1.0)], 0.0)
        return fn.multiply(self._shifted(feature, value), float(design.cells.factors[feature]))

    def _code(self, feature: int, value: Expr) -> Expr:
        return fn.coalesce(fn.cast(value, Type.INTEGER), int(self.design.fills[feature]))

    def _shifted(self, feature: int, value: Expr, origin: float | None = None) -> Expr:
        cells = self.design.cells
        bounded = within(value, float(cells.lows[feature]), float(cells.highs[feature]))
        filled = fn.case([(fn.is_finite(value), bounded)], float(cells.fills[feature]))
        return fn.subtract(filled, float(cells.shifts[feature] if origin is None else origin))
