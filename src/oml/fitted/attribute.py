"""How a predictor's column becomes the numbers that a model takes."""

import datetime
import re
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from oml.fitted import answers
from oml.sql import functions as fn
from oml.sql.expressions import Expr
from oml.sql.types import Type


class Kind(StrEnum):
    NUMBER = "number"
    CATEGORY = "text"
    # Yes or no, in any spelling, so that a file saved again gives the same scores.
    ANSWER = "yes/no"
    TIME = "date"
    DURATION = "interval"
    # One word of a column of free text. See `fitted/inputs.py`.
    WORD = "free text"
    # No value in training, so the column's type said nothing.
    EMPTY = "empty"


KIND_OF_FAMILY = {
    Type.FLOAT: Kind.NUMBER,
    Type.TEXT: Kind.CATEGORY,
    Type.TIMESTAMP: Kind.TIME,
    Type.INTERVAL: Kind.DURATION,
}


@dataclass(frozen=True)
class Attribute:
    """`levels` are a category's values, commonest first. Those from `last_code` on share it.

    A missing value, and a level that is not known, become `fill`, if there is one.
    """

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    last_code: int = 0
    fill: float | None = None
    # The share of new rows, like those of training, that should count as missing.
    missing_share: float = 0.0
    # A word, and its inverse document frequency.
    subname: str | None = None
    rarity: float = 0.0

    @property
    def label(self) -> str:
        """What tells it from a model's other attributes."""
        return self.name if self.subname is None else f'"{self.name}".{self.subname}'

    @property
    def n_codes(self) -> int:
        """How many codes a category has, from 0; otherwise 0."""
        return min(len(self.levels), self.last_code + 1)

    def level_name(self, code: int) -> str:
        is_pooled = code == self.last_code and len(self.levels) > self.n_codes
        return "(other)" if is_pooled else self.levels[code]

    def value_text(self, value: float) -> str:
        """An encoded value that is no category, as a person would read it."""
        if self.kind is Kind.TIME:
            return str(np.datetime64(round(value), "us").astype("datetime64[s]")).replace("T", " ")
        if self.kind is Kind.DURATION:
            return str(datetime.timedelta(microseconds=value))
        return re.sub(r"^(-?)0\.", r"\1.", f"{value:.10g}")

    def accepts(self, type_: Type) -> bool:
        if self.kind is Kind.EMPTY:
            return True
        if self.kind is Kind.WORD:
            return type_ is Type.TEXT
        if self.kind is Kind.ANSWER:
            return type_.family in (Type.FLOAT, Type.TEXT)
        # A small file whose codes happen to be all digits is read as integers.
        is_code = self.kind is Kind.CATEGORY and type_ is Type.INTEGER
        return is_code or KIND_OF_FAMILY.get(type_.family) is self.kind

    def encode(self, column: Expr | None) -> Expr:
        """A FLOAT expression."""
        if column is None or self.kind is Kind.EMPTY:
            value = fn.null(Type.FLOAT)
        elif self.kind is Kind.CATEGORY:
            value = fn.code_in(fn.without_collation(fn.cast(column, Type.TEXT)), self.levels)
            if len(self.levels) > self.last_code + 1:
                value = fn.case([(fn.compare(value, ">", self.last_code), self.last_code)], value)
        elif self.kind is Kind.ANSWER:
            value = answers.as_number(column)
        elif self.kind is Kind.NUMBER:
            value = column
        else:
            value = fn.microseconds(column)
        value = fn.cast(value, Type.FLOAT)
        return value if self.fill is None else fn.coalesce(value, self.fill)

    def encode_texts(self, texts: pa.Array) -> np.ndarray:
        """What `encode` gives for a column of text that is at hand."""
        known, values = self._lookup
        if self.kind is Kind.ANSWER:
            texts = pc.utf8_lower(pc.utf8_trim(texts, " "))
        return values[pc.index_in(texts, known).fill_null(len(known)).to_numpy()]

    @cached_property
    def _lookup(self) -> tuple[pa.Array, np.ndarray]:
        """The known texts, and the value of each and then of all others."""
        codes = {level: min(place, self.last_code) for place, level in enumerate(self.levels)}
        known = answers.AS_NUMBER if self.kind is Kind.ANSWER else codes
        return pa.array(list(known), pa.string()), np.array([*known.values(), self.fill], float)
