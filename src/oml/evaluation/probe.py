"""Encoded rows in memory, on which a model is tried with one predictor changed at a time."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from oml.core.draws import random_hash
from oml.core.frame import DataFrame
from oml.core.names import listed
from oml.evaluation import checks, formats
from oml.evaluation.cases import Column
from oml.evaluation.labels import find_class
from oml.fitted.attribute import Attribute
from oml.fitted.classifier import Classifier
from oml.fitted.inputs import Inputs
from oml.fitted.model import Columns, Model
from oml.sql import functions as fn
from oml.sql.expressions import Expr, SortKey
from oml.sql.hashing import below_share, hash_of
from oml.sql.plan import Rows
from oml.training.examples import class_counts
from oml.training.ids import count_ids
from oml.training.threads import block_pool

_FEWEST_ROWS = 250
# The fetched table, its matrix and the sorted one; each thread has one more.
_COPIES = 3


class Subject(NamedTuple):
    """A model, and the rows to explain it on."""

    model: Model
    frame: DataFrame
    predictors: Columns
    target: Column | None = None
    case_id: Column | None = None
    weight: Column | None = None

    def rows_within(self, n_rows: int, n_values: int) -> int:
        """`n_rows`, or fewer if they would have more than `n_values` values."""
        return min(n_rows, max(_FEWEST_ROWS, n_values // (len(self.model.inputs) or 1)))


class Change(NamedTuple):
    """New values for some of the estimator's inputs: one for all rows, or each of another row."""

    inputs: Sequence[int]
    value: float | None = None
    order: np.ndarray | None = None


@dataclass(frozen=True)
class Probe:
    model: Model
    # float64 (n_inputs, n_rows), as the estimator takes them.
    values: np.ndarray
    # The place of each row's class, or its quantity.
    labels: np.ndarray
    # Each predictor but free text, with NaN where `values` has a fill.
    columns: Mapping[str, np.ndarray]
    # The number of rows that these stand for.
    n_all: int
    sampled: bool
    warnings: Sequence[str]
    n_threads: int

    @property
    def n_rows(self) -> int:
        return self.values.shape[1]

    @property
    def inputs(self) -> dict[str, list[int]]:
        """Every predictor's places in `values`. A text has many, and an unused one none."""
        places: dict[str, list[int]] = {attribute.name: [] for attribute in self.model.attributes}
        for at, attribute in enumerate(self.model.used_attributes):
            places[attribute.name].append(at)
        if self.model.parts:
            places[partition_label(self.model)] = [len(self.values) - 1]
        return places

    @property
    def basis(self) -> str:
        rows = formats.rows(self.n_rows)
        return f"a sample of {rows} of {self.n_all:,}" if self.sampled else rows

    def head(self, n_rows: int) -> Self:
        """A fair sample, since the rows are in the order of a hash."""
        return replace(
            self,
            values=np.ascontiguousarray(self.values[:, :n_rows]),
            labels=self.labels[:n_rows],
            sampled=self.sampled or n_rows < self.n_rows,
        )

    @contextmanager
    def trials(self, measure: Callable[[np.ndarray], Any]) -> Iterator[Callable[..., list[Any]]]:
        """Gives a function from changes to `measure` of the model's outputs under each."""
        # A thread takes a copy of the rows, changes it, and puts it back as it was.
        spare: list[np.ndarray] = []

        def run(change: Change) -> Any:
            work = spare.pop()
            own = self.values[change.inputs]
            work[change.inputs] = change.value if change.order is None else own[:, change.order]
            result = measure(self.model.estimator.score(work))
            work[change.inputs] = own
            spare.append(work)
            return result

        spare += [self.values.copy() for _ in range(self.n_threads)]
        with block_pool(self.n_threads) as pool_map:
            yield lambda changes: list(pool_map(run, changes))


def partition_label(model: Model) -> str:
    """Partition columns change together, since a new pair of their values would have no model."""
    return ", ".join(model.partition_columns)


def take_probe(subject: Subject, max_rows: int, seed: int, also: Sequence[str] = ()) -> Probe:
    """All usable rows, or about `max_rows` of them. `also` names predictors that may be unused."""
    model, frame, predictors = subject.model, subject.frame, subject.predictors
    engine, used = frame._engine, list(model.estimator.features)
    places = used + [i for i, a in enumerate(model.attributes) if a.name in also and i not in used]
    inputs = Inputs([replace(attribute, fill=None) for attribute in model.attributes], places)
    label = _label(subject)
    partition = model.partition(predictors) if model.parts else fn.constant(0)
    weight = subject.weight.expr if subject.weight else fn.constant(1.0)
    rows, n_all, warnings = _usable(subject, label, partition, weight)
    needed = 8 * min(n_all, max_rows) * (len(places) + 4) * (_COPIES + engine.n_threads)
    if needed > engine.memory_budget:
        raise ValueError(
            f"Explaining {min(n_all, max_rows):,} rows needs {needed / 1e6:,.0f} MB. Lower "
            "max_rows, or raise OML_MEMORY_LIMIT."
        )
    rows, key = _keyed(subject, rows, n_all, seed)
    if n_all > max_rows:
        rows = rows.where(below_share(key, max_rows / n_all))
    columns = inputs.columns(predictors, after=[partition, label, weight, key])
    table = engine.fetch(rows.select(columns, ordered=False))
    if not len(table):
        raise ValueError(f"A sample of about {max_rows:,} rows came out empty. Raise max_rows.")
    matrix = inputs.matrix(table.combine_chunks().to_batches()[0])
    order = _in_key_order(matrix)
    if subject.weight:
        order = _by_weight(order, matrix[-2], seed)
    *_, labels, _, _ = matrix = matrix.take(order, axis=1)
    attributes = [model.attributes[place] for place in places]
    known = {a.name: own for a, own in zip(attributes, matrix, strict=False) if not a.subname}
    values = _filled(matrix[: len(used)], attributes)
    if model.parts:
        known[partition_label(model)] = matrix[len(places)]
        values = np.vstack([values, matrix[len(places)]])
    if isinstance(model, Classifier):
        labels = labels.astype(np.int32)
    return Probe(model, values, labels, known, n_all, n_all > max_rows, warnings, engine.n_threads)


def _label(subject: Subject) -> Expr:
    """The quantity, or the place of the class; NULL for a class that the model does not know."""
    model, frame, target = subject.model, subject.frame, subject.target
    if target is None:
        return fn.constant(0)
    if not isinstance(model, Classifier):
        quantity = target.as_number("target").expr
        return fn.case([(fn.is_finite(quantity), quantity)])
    found = [raw for raw in class_counts(frame._engine, frame._rows, target) if raw is not None]
    places = [find_class(raw, model.classes) for raw in found]
    if all(place is None for place in places):
        raise ValueError(
            f"No row has one of the classes {listed(model.classes)} in {target.name!r}."
        )
    return fn.element(places, fn.index_in(target.expr, found))


def _usable(
    subject: Subject, label: Expr, partition: Expr, weight: Expr
) -> tuple[Rows, int, list[str]]:
    rows, labelled, scored = subject.frame._rows, fn.not_null(label), fn.not_null(partition)
    usable = fn.and_(labelled, scored, fn.compare(weight, ">", 0))
    tests = usable, fn.not_(labelled), fn.and_(labelled, fn.not_(scored))
    n_rows, n_usable, n_unlabelled, n_unscored = subject.frame._engine.aggregate(
        rows, [fn.count_rows(), *map(fn.count_where, tests)]
    )
    warnings = checks.left_out(
        {"or unknown label": n_unlabelled or 0, "model of the partition": n_unscored or 0}
    )
    if not n_usable:
        raise ValueError(" ".join(["There are no rows to explain the model on.", *warnings]))
    return rows if n_usable == n_rows else rows.where(usable), n_usable, warnings


def _keyed(subject: Subject, rows: Rows, n_rows: int, seed: int) -> tuple[Rows, Expr]:
    """A hash of each row's identity. With a case id, no order of the rows can change it."""
    if subject.case_id is None:
        return rows, random_hash(rows, ("explanation", seed), ())
    identity = [subject.case_id.expr]
    if any(count_ids(subject.frame._engine, rows, identity[0], n_rows)):
        values = [*subject.predictors.values(), *([subject.target.expr] if subject.target else [])]
        identity.append(
            fn.window("row_number", rows, partition=identity[:1], order=map(SortKey, values))
        )
        rows = rows.windowed()
    return rows, hash_of(identity, "explanation", seed)


def _in_key_order(matrix: np.ndarray) -> np.ndarray:
    """The last row holds the keys. Where two hashes are equal, the values decide."""
    order = np.argsort(matrix[-1])
    equal = np.flatnonzero(np.diff(matrix[-1, order]) == 0)
    if len(tied := np.union1d(equal, equal + 1)):
        order[tied] = order[tied][np.lexsort(matrix[:, order[tied]])]
    return order


def _by_weight(order: np.ndarray, weights: np.ndarray, seed: int) -> np.ndarray:
    """As many rows again, each about as often as its weight says."""
    ends = np.cumsum(weights[order])
    steps = (np.arange(len(order)) + 0.5) * ends[-1] / len(order)
    return np.random.default_rng(seed).permutation(order[np.searchsorted(ends, steps)])


def _filled(values: np.ndarray, attributes: Sequence[Attribute]) -> np.ndarray:
    fills = np.array([attribute.fill for attribute in attributes[: len(values)]], float)[:, None]
    return values if np.isnan(fills).all() else np.where(np.isnan(values), fills, values)
