"""Learns how to encode the predictors, from a sample that is chosen by hash."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from oml.engines.batches import as_matrix
from oml.fitted.attribute import KIND_OF_FAMILY, Attribute, Kind
from oml.fitted.sketch import IdSketch
from oml.sql import functions as fn
from oml.sql.hashing import below_share
from oml.sql.plan import Query, Rows
from oml.sql.types import Type
from oml.training.examples import Examples

SAMPLE_ROWS = 32_768
# A rarer level counts as missing. This bounds the size of the model and of its SQL.
MAX_LEVELS = 1000


class Block(NamedTuple):
    """Encoded rows.

    values : float64 (n_predictors, n_rows), NaN for missing
    labels : int32 (n_rows,)
    keys : uint32 (n_rows,)
    """

    values: np.ndarray
    labels: np.ndarray
    keys: np.ndarray

    @classmethod
    def of(cls, batch: pa.RecordBatch) -> "Block":
        """From the result of `encoded`."""
        matrix = as_matrix(batch)
        if np.isnan(matrix[-2]).any():
            raise RuntimeError("The data changed during training: it has a new class. Fit again.")
        return cls(matrix[:-2], matrix[-2].astype(np.int32), matrix[-1].astype(np.uint32))


@dataclass(frozen=True)
class Prepared:
    examples: Examples
    attributes: tuple[Attribute, ...]
    sample: Block
    # Text predictors in which no value of the sample is repeated.
    all_distinct: frozenset[str]

    @property
    def sample_is_whole(self) -> bool:
        return len(self.sample.keys) == self.examples.n_rows

    @property
    def query(self) -> Query:
        """All rows, for `Block.of`."""
        return encoded(self.examples, self.examples.rows, self.attributes)

    def sketch(self) -> IdSketch | None:
        if self.examples.case_id is None:
            return None
        return IdSketch.of(self.sample.keys, self.examples.n_rows)


def encoded(examples: Examples, rows: Rows, attributes: Sequence[Attribute]) -> Query:
    values = [attribute.encode(examples.predictors[attribute.name]) for attribute in attributes]
    label, key = (fn.cast(column, Type.FLOAT) for column in (examples.label, examples.key))
    return rows.select([*values, label, key], ordered=False)


def prepare(examples: Examples, max_codes: int, fill_missing: bool) -> Prepared:
    """A category gets `max_codes` codes at most. `fill_missing` fills with the mean or mode."""
    engine, rows = examples.engine, examples.rows
    if examples.n_rows > SAMPLE_ROWS:
        rows = rows.where(below_share(examples.key, SAMPLE_ROWS / examples.n_rows))
    kinds = {name: KIND_OF_FAMILY[c.type.family] for name, c in examples.predictors.items()}
    texts = [name for name, kind in kinds.items() if kind is Kind.CATEGORY]
    levels, all_distinct = {}, set()
    if texts:
        table = engine.fetch(rows.select((examples.predictors[n] for n in texts), ordered=False))
        for name, column in zip(texts, table.columns, strict=True):
            counts = column.drop_null().value_counts()
            levels[name] = _levels(counts, max_codes)
            if len(counts) == len(column):
                all_distinct.add(name)
    attributes = [
        Attribute(name, kind, levels.get(name, ()), max_codes - 1) for name, kind in kinds.items()
    ]
    table = engine.fetch(encoded(examples, rows, attributes))
    sample = Block.of(table.combine_chunks().to_batches()[0])
    empty = _without_values(examples, attributes, sample)
    attributes = [Attribute(a.name, Kind.EMPTY) if a.name in empty else a for a in attributes]
    if fill_missing:
        pairs = zip(attributes, sample.values, strict=True)
        attributes = [replace(a, fill=_typical(a, values)) for a, values in pairs]
        fills = np.array([attribute.fill for attribute in attributes], float)[:, None]
        sample = sample._replace(values=np.where(np.isnan(sample.values), fills, sample.values))
    return Prepared(examples, tuple(attributes), sample, frozenset(all_distinct))


def _levels(counts: pa.StructArray, max_codes: int) -> tuple[str, ...]:
    """By falling count, then by UTF-8 bytes, so that no engine's collation matters."""
    ranked = counts.sort("ascending", by="values").sort("descending", by="counts")[:MAX_LEVELS]
    levels, sizes = ranked.field("values").to_pylist(), ranked.field("counts").to_pylist()
    if len(levels) <= max_codes:
        return tuple(levels)
    # Among many levels, one that is seen once teaches nothing, and may be an id or a name.
    return tuple(level for level, size in zip(levels, sizes, strict=True) if size > 1)


def _without_values(examples: Examples, attributes: list[Attribute], sample: Block) -> set[str]:
    blank = np.isnan(sample.values).all(axis=1)
    names = [
        attribute.name for attribute, is_blank in zip(attributes, blank, strict=True) if is_blank
    ]
    if not names:
        return set()
    counts = [fn.aggregate("count", examples.predictors[name]) for name in names]
    present = examples.engine.aggregate(examples.rows, counts)
    return {name for name, count in zip(names, present, strict=True) if not count}


def _typical(attribute: Attribute, values: np.ndarray) -> float | None:
    finite = values[np.isfinite(values)]
    if not len(finite):
        return None
    # fsum is exact, so the order of the rows cannot show in the last bit.
    return 0.0 if attribute.kind is Kind.CATEGORY else math.fsum(finite / len(finite))
