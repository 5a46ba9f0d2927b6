"""What an engine hands over for a model's attributes, and how that becomes a matrix.

SQL encodes most attributes. Free text, and a category with many levels, come once, as text.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from oml.fitted.attribute import Attribute, Kind
from oml.fitted.words import Vocabulary
from oml.sql import functions as fn
from oml.sql.expressions import Expr, Scorer
from oml.sql.kernels import NoSqlForm, as_matrix, rows_per_batch
from oml.sql.types import Type

# With more levels, a hash table here is quicker than an engine's lookup among constants.
_MOST_LEVELS_IN_SQL = 32


class Inputs:
    """For the attributes at the places `used`. A text's weights depend on all of its words.

    `as_text` names further columns of text to encode here.
    """

    def __init__(
        self, attributes: Sequence[Attribute], used: Sequence[int], as_text: Collection[str] = ()
    ) -> None:
        self._used = [attributes[place] for place in used]
        self._plain = [at for at, a in enumerate(self._used) if a.kind is not Kind.WORD]
        # By their places among the plain ones.
        self._coded = {
            place: attribute
            for place, attribute in enumerate(self._used[at] for at in self._plain)
            if len(attribute.levels) > _MOST_LEVELS_IN_SQL or attribute.name in as_text
        }
        self._free: dict[str, tuple[Vocabulary, np.ndarray]] = {}
        row_of = {attribute.label: at for at, attribute in enumerate(self._used)}
        for name in dict.fromkeys(a.name for a in self._used if a.kind is Kind.WORD):
            own = [attribute for attribute in attributes if attribute.name == name]
            vocabulary = Vocabulary([a.subname or "" for a in own], [a.rarity for a in own])
            self._free[name] = vocabulary, np.array([row_of.get(a.label, -1) for a in own])

    def __len__(self) -> int:
        return len(self._used)

    @property
    def text_names(self) -> list[str]:
        return [*self._free, *(attribute.name for attribute in self._coded.values())]

    def columns(
        self, given: Mapping[str, Expr], before: Sequence[Expr] = (), after: Sequence[Expr] = ()
    ) -> list[Expr]:
        """What to select: the texts, and then numbers only."""
        texts = (fn.cast(given.get(n, fn.null(Type.TEXT)), Type.TEXT) for n in self.text_names)
        in_sql = (self._used[at] for n, at in enumerate(self._plain) if n not in self._coded)
        plain = (attribute.encode(given.get(attribute.name)) for attribute in in_sql)
        return [*texts, *(fn.cast(number, Type.FLOAT) for number in (*before, *plain, *after))]

    def encoded(self, columns: Sequence[Expr], n_before: int) -> list[Expr]:
        """`matrix` in SQL."""
        if self._free:
            raise NoSqlForm("A model of free text has no form in plain SQL. Score it with predict.")
        numbers = list(columns[len(self._coded) :])
        for (place, attribute), text in zip(self._coded.items(), columns, strict=False):
            numbers.insert(n_before + place, attribute.encode(text))
        return numbers

    def matrix(self, batch: pa.RecordBatch, n_before: int = 0) -> np.ndarray:
        """From a batch of `columns`: a row for each of `before`, the attributes and `after`."""
        if self._coded:
            batch = self._with_codes(batch, n_before)
        if not self._free:
            return as_matrix(batch)
        n_texts, n_plain = len(self._free), len(self._plain)
        result = np.zeros((batch.num_columns - n_texts - n_plain + len(self), len(batch)))
        values = result[n_before : n_before + len(self)]
        if batch.num_columns > n_texts:
            numbers = as_matrix(batch.select(range(n_texts, batch.num_columns)))
            before, plain, after = np.split(numbers, [n_before, n_before + n_plain])
            result[:n_before], result[n_before + len(self) :] = before, after
            values[self._plain] = plain
        for texts, (vocabulary, row_of) in zip(batch.columns, self._free.values(), strict=False):
            rows, words, weights = vocabulary.weights(texts)
            used = row_of[words] >= 0
            values[row_of[words[used]], rows[used]] = weights[used]
        return result

    def _with_codes(self, batch: pa.RecordBatch, n_before: int) -> pa.RecordBatch:
        arrays, first = batch.columns, len(self._free)
        texts = [arrays.pop(first) for _ in self._coded]
        for (place, attribute), own in zip(self._coded.items(), texts, strict=True):
            arrays.insert(first + n_before + place, attribute.encode_texts(own))
        return pa.record_batch(arrays, names=[""] * len(arrays))


@dataclass(frozen=True)
class TextScorer:
    """A scorer that is handed `inputs.columns`, with text among them."""

    scorer: Scorer
    inputs: Inputs
    n_before: int

    @property
    def n_outputs(self) -> int:
        return self.scorer.n_outputs

    def score_batch(self, batch: pa.RecordBatch) -> np.ndarray:
        size = rows_per_batch(len(self.inputs))
        slices = (batch.slice(start, size) for start in range(0, len(batch) or 1, size))
        return np.hstack([self.score(self.inputs.matrix(part, self.n_before)) for part in slices])

    def score(self, values: np.ndarray) -> np.ndarray:
        return self.scorer.score(values)

    def without_text(self, inputs: Sequence[Expr]) -> tuple[Scorer, Sequence[Expr]]:
        return self.scorer, self.inputs.encoded(inputs, self.n_before)

    def expressions(self, inputs: Sequence[Expr]) -> Sequence[Expr]:
        return self.scorer.expressions(self.inputs.encoded(inputs, self.n_before))
