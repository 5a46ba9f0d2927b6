"""Learns how to encode the predictors, from a sample that is chosen by hash."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from oml.engines.batches import as_matrix
from oml.fitted import answers
from oml.fitted.attribute import KIND_OF_FAMILY, Attribute, Kind
from oml.fitted.sketch import IdSketch
from oml.sql import functions as fn
from oml.sql.expressions import Expr
from oml.sql.hashing import below_share
from oml.sql.plan import Query, Rows
from oml.sql.types import Type
from oml.training.examples import Examples

SAMPLE_ROWS = 32_768
# A wide table gets a smaller sample, to bound its memory; the sketch of ids needs this many rows.
_SAMPLE_VALUES, _FEWEST_ROWS = 2**21, 4096
_RARE = 5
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
    # The distinct values of each text predictor in the sample.
    n_levels: dict[str, int]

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
    sample_rows = min(SAMPLE_ROWS, max(_FEWEST_ROWS, _SAMPLE_VALUES // len(examples.predictors)))
    if examples.n_rows > sample_rows:
        rows = rows.where(below_share(examples.key, sample_rows / examples.n_rows))
    texts = {name: c for name, c in examples.predictors.items() if c.type is Type.TEXT}
    values = engine.fetch(rows.select(texts.values(), ordered=False)).columns if texts else []
    counts = {n: column.drop_null().value_counts() for n, column in zip(texts, values, strict=True)}
    attributes = [
        _category(name, counts[name], max_codes)
        if name in texts
        else Attribute(name, _kind(column))
        for name, column in examples.predictors.items()
    ]
    sample = Block.of(
        engine.fetch(encoded(examples, rows, attributes)).combine_chunks().to_batches()[0]
    )
    missing = np.isnan(sample.values).mean(axis=1)
    empty = _without_values(examples, [attributes[at].name for at in np.flatnonzero(missing == 1)])
    for at, attribute in enumerate(attributes):
        # New rows have an unknown level about as often as these have one that is seen once.
        lone = _n_lone_levels(counts[attribute.name]) if attribute.levels else 0
        attributes[at] = replace(
            attribute,
            kind=Kind.EMPTY if attribute.name in empty else attribute.kind,
            fill=_typical(attribute, sample.values[at]) if fill_missing else None,
            missing_share=min(1.0, float(missing[at]) + lone / len(sample.keys)),
        )
    if fill_missing:
        fills = np.array([attribute.fill for attribute in attributes], float)[:, None]
        sample = sample._replace(values=np.where(np.isnan(sample.values), fills, sample.values))
    n_levels = {name: len(levels) for name, levels in counts.items()}
    return Prepared(examples, tuple(attributes), sample, n_levels)


def _kind(column: Expr) -> Kind:
    return Kind.ANSWER if column.type is Type.BOOLEAN else KIND_OF_FAMILY[column.type.family]


def _category(name: str, counts: pa.StructArray, max_codes: int) -> Attribute:
    """Levels go by falling count, then by UTF-8 bytes, so that no engine's collation matters."""
    ranked = counts.sort("ascending", by="values").sort("descending", by="counts")[:MAX_LEVELS]
    levels, sizes = ranked.field("values").to_pylist(), ranked.field("counts").to_pylist()
    if answers.are_answers(levels):
        return Attribute(name, Kind.ANSWER)
    if len(levels) > max_codes:
        # Among many levels, a rare one teaches nothing, and may be an id or a person's name.
        levels = [level for level, size in zip(levels, sizes, strict=True) if size >= _RARE]
    return Attribute(name, Kind.CATEGORY, tuple(levels), max_codes - 1)


def _n_lone_levels(counts: pa.StructArray) -> int:
    return int((counts.field("counts").to_numpy() == 1).sum())


def _without_values(examples: Examples, names: list[str]) -> set[str]:
    if not names:
        return set()
    counts = [fn.aggregate("count", examples.predictors[name]) for name in names]
    present = examples.engine.aggregate(examples.rows, counts)
    return {name for name, count in zip(names, present, strict=True) if not count}


def _typical(attribute: Attribute, values: np.ndarray) -> float | None:
    finite = values[np.isfinite(values)]
    if not len(finite):
        return None
    if attribute.kind is Kind.ANSWER:
        return float(2 * finite.sum() > len(finite))
    # fsum is exact, so the order of the rows cannot show in the last bit.
    return 0.0 if attribute.kind is Kind.CATEGORY else math.fsum(finite / len(finite))
