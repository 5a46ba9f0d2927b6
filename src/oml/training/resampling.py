"""Rows that are fetched once, and then trained on and judged in many ways.

Text is held as it came. Each part learns its own levels and words from its training rows alone.
"""

import functools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oml.fitted.attribute import Attribute, Kind
from oml.fitted.estimator import Estimator
from oml.fitted.words import Vocabulary
from oml.progress import Progress
from oml.sql import functions as fn
from oml.sql.hashing import below_share, hash_of
from oml.sql.types import Type
from oml.training.data import Block, TrainingSet
from oml.training.examples import Examples
from oml.training.preparation import Prepared, category_of, kind_of
from oml.training.sources import held, with_own_classes
from oml.training.vocabulary import TextOptions, word_attributes

MOST_ROWS = 50_000
_FEWEST_ROWS = 500
# Copies of the encoded rows that the memory budget must hold, and that one fit makes.
_COPIES, _COPIES_A_FIT = 16, 4


class _Coded(NamedTuple):
    """A column of text. A missing value has the code `len(levels)`."""

    levels: pa.Array
    codes: np.ndarray


@dataclass(frozen=True, eq=False)
class Fetched:
    """The rows, in an order that only their case ids decide."""

    examples: Examples
    free_text: Mapping[str, TextOptions]
    # Encoded numbers, codes, or free text.
    columns: Mapping[str, np.ndarray | _Coded | pa.ChunkedArray]
    labels: np.ndarray
    keys: np.ndarray
    # Numbers the cases from 0, in random order. Rows with one case id are one case.
    cases: np.ndarray

    @property
    def most_fits_at_once(self) -> int:
        n_bytes = _COPIES_A_FIT * len(self.keys) * _row_bytes(self.examples, self.free_text)
        return max(1, self.examples.engine.memory_budget // n_bytes)

    def dealt(self, rows: np.ndarray, n_parts: int) -> list[np.ndarray]:
        """The rows in parts with even shares of each class. A case stays in one part."""
        _, first, case_of = np.unique(self.cases[rows], return_index=True, return_inverse=True)
        if len(first) < n_parts:
            raise ValueError(f"{len(first):,} cases are too few for {n_parts} folds.")
        turns = np.argsort(np.argsort(self._strata[rows[first]], kind="stable"))
        return [rows[turns[case_of] % n_parts == part] for part in range(n_parts)]

    def leading(self, rows: np.ndarray, count: int) -> np.ndarray:
        """`count` of the rows, with their shares of each class. It holds every smaller choice."""
        strata = self._strata[rows]
        sizes = np.bincount(strata)
        ranks = np.argsort(np.argsort(strata, kind="stable")) - (np.cumsum(sizes) - sizes)[strata]
        return np.sort(rows[np.argsort(ranks / sizes[strata], kind="stable")[:count]])

    @property
    def _strata(self) -> np.ndarray:
        return self.labels if self.examples.classes else np.zeros(len(self.labels), np.int32)


def _row_bytes(examples: Examples, free_text: Mapping[str, TextOptions]) -> int:
    return 8 * (len(examples.predictors) + sum(text.max_words for text in free_text.values()))


def fetch(examples: Examples, free_text: Mapping[str, TextOptions]) -> Fetched:
    """All rows, or as many as `MOST_ROWS` and memory allow, chosen by a hash of their case."""
    draw = hash_of([examples.key], "resampling")
    if examples.case_id is not None:
        ids = examples.case_id[1]
        draw = fn.case([(fn.not_null(ids), hash_of([ids], "resampling"))], draw)
    room = examples.engine.memory_budget // (_COPIES * _row_bytes(examples, free_text))
    share = min(MOST_ROWS, max(_FEWEST_ROWS, room)) / examples.n_rows
    rows = examples.rows if share >= 1 else examples.rows.where(below_share(draw, share))
    predictors = [
        column if column.type is Type.TEXT else Attribute(name, kind_of(column)).encode(column)
        for name, column in examples.predictors.items()
    ]
    query = rows.select([examples.label, examples.key, draw, *predictors], ordered=False)
    table = examples.engine.fetch(query)
    order = np.lexsort([column.to_numpy() for column in table.columns[:3]])
    labels, keys, draws, *values = table.take(order).columns
    columns = {
        name: column if name in free_text else _in_memory(column, expression.type)
        for (name, expression), column in zip(examples.predictors.items(), values, strict=True)
    }
    return Fetched(
        *(examples, free_text, columns),
        labels.to_numpy().astype(np.int32 if examples.classes else np.float64),
        keys.to_numpy().astype(np.uint32),
        np.unique(draws.to_numpy(), return_inverse=True)[1],
    )


def _in_memory(column: pa.ChunkedArray, type_: Type) -> np.ndarray | _Coded:
    if type_ is not Type.TEXT:
        return column.to_numpy()
    coded = column.cast(pa.string()).combine_chunks().dictionary_encode()
    return _Coded(coded.dictionary, coded.indices.fill_null(len(coded.dictionary)).to_numpy())


class _Encoding(NamedTuple):
    """One predictor's attributes, and what makes their values of its codes or its texts."""

    attributes: Sequence[Attribute]
    lookup: np.ndarray | Vocabulary | None = None


class Split:
    """Rows to train on, and others to judge by. Both are encoded as the first decide."""

    def __init__(self, fetched: Fetched, training: np.ndarray, judging: np.ndarray) -> None:
        self._fetched, self.training, self.judging = fetched, training, judging
        self._encoding = functools.cache(functools.partial(_learnt_encoding, fetched, training))

    @property
    def labels(self) -> np.ndarray:
        """Of the rows to judge by."""
        return self._fetched.labels[self.judging]

    def training_set(
        self, names: Collection[str], max_codes: int, progress: Progress
    ) -> TrainingSet:
        """Of these predictors, for one thread. It lacks the classes that its rows lack."""
        fetched, encodings = self._fetched, self._encodings(names, max_codes)
        attributes = tuple(a for own in encodings.values() for a in own.attributes)
        values = self._values(encodings, self.training)
        rows = Block(values, fetched.labels[self.training], fetched.keys[self.training])
        like = Prepared(fetched.examples, attributes, rows, {}).training_set(None, progress)
        return with_own_classes(held(replace(like, n_threads=1), rows))

    def outputs(self, estimator: Estimator, names: Collection[str], max_codes: int) -> np.ndarray:
        """For the rows to judge by, with a probability for every class of the whole data."""
        values = self._values(self._encodings(names, max_codes), self.judging)
        scores = estimator.score(values[list(estimator.features)])
        if not (classes := self._fetched.examples.classes):
            return scores
        outputs = np.zeros((len(classes), len(self.judging)))
        outputs[np.unique(self._fetched.labels[self.training])] = scores
        return outputs

    def _encodings(self, names: Collection[str], max_codes: int) -> dict[str, _Encoding]:
        return {n: self._encoding(n, max_codes) for n in self._fetched.columns if n in names}

    def _values(self, encodings: Mapping[str, _Encoding], rows: np.ndarray) -> np.ndarray:
        values = np.zeros((sum(len(own.attributes) for own in encodings.values()), len(rows)))
        at = 0
        for name, (attributes, lookup) in encodings.items():
            column = self._fetched.columns[name]
            if attributes[0].kind is Kind.EMPTY:
                values[at] = np.nan
            elif isinstance(lookup, Vocabulary):
                places, words, weights = lookup.weights(pc.take(column, rows).combine_chunks())
                values[at + words, places] = weights
            elif isinstance(column, _Coded):
                values[at] = np.take(np.asarray(lookup), column.codes[rows])
            else:
                values[at] = column[rows]
            at += len(attributes)
        return values


def _learnt_encoding(fetched: Fetched, rows: np.ndarray, name: str, max_codes: int) -> _Encoding:
    """What `prepare` would make of these rows."""
    column, empty = fetched.columns[name], _Encoding([Attribute(name, Kind.EMPTY)])
    if name in fetched.free_text:
        words = word_attributes(name, pc.take(column, rows), fetched.free_text[name])
        vocabulary = Vocabulary([w.subname or "" for w in words], [w.rarity for w in words])
        return _Encoding(words, vocabulary)
    if not isinstance(column, _Coded):
        number = Attribute(name, kind_of(fetched.examples.predictors[name]))
        return empty if np.isnan(column[rows]).all() else _Encoding([number])
    counts = np.bincount(column.codes[rows], minlength=len(column.levels) + 1)[:-1]
    if not counts.any():
        return empty
    seen = [column.levels.filter(counts > 0), pa.array(counts[counts > 0])]
    attribute = category_of(name, pa.StructArray.from_arrays(seen, ["values", "counts"]), max_codes)
    return _Encoding([attribute], np.append(attribute.encode_texts(column.levels), np.nan))
