"""Learns how to encode the predictors, from a sample that is chosen by hash."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from oml.fitted import answers
from oml.fitted.attribute import KIND_OF_FAMILY, Attribute, Kind
from oml.fitted.inputs import Inputs
from oml.fitted.sketch import IdSketch
from oml.progress import Progress
from oml.sql import functions as fn
from oml.sql.expressions import Expr
from oml.sql.hashing import begun, below_share
from oml.sql.plan import Query, Rows, Scan
from oml.sql.types import Type
from oml.training.data import Block, Source, TrainingSet
from oml.training.examples import Examples
from oml.training.sources import Decoder, MemorySource, QuerySource, in_sample, sample_share
from oml.training.vocabulary import TextOptions, word_attributes

_RARE = 5
# A rarer level counts as missing. This bounds the size of the model and of its SQL.
MAX_LEVELS = 1000
_MOST_FETCHED_BYTES = 2**25
# What a text weighs beyond a number, in time as well as room.
_TEXT_BYTES = 32


@dataclass(frozen=True)
class Prepared:
    examples: Examples
    attributes: tuple[Attribute, ...]
    sample: Block
    # The distinct values of each text predictor in the sample.
    n_levels: dict[str, int]
    # All rows, with their text as it came, if they are few enough to have been fetched.
    fetched: pa.Table | None = None

    def training_set(
        self, class_weights: tuple[float, ...] | None, progress: Progress
    ) -> TrainingSet:
        examples, engine = self.examples, self.examples.engine
        source: Source = MemorySource(self.sample, engine.n_threads)
        if self.sample.n_rows != examples.n_rows:
            as_text = () if self.fetched is None else _text_names(examples)
            query, decode = _encoded(examples, examples.rows, self.attributes, as_text)
            source = QuerySource(engine, query, decode, examples.n_rows, self.fetched)
        return TrainingSet(
            function=examples.function,
            attributes=self.attributes,
            n_rows=examples.n_rows,
            classes=examples.classes,
            class_counts=examples.class_counts,
            class_weights=class_weights,
            sample=self.sample,
            source=source,
            n_threads=engine.n_threads,
            memory_budget=engine.memory_budget,
            progress=progress,
        )

    def of(self, some: Examples) -> "Prepared":
        """Some of the rows, encoded like all of them."""
        query, decode = _encoded(some, _sampled(some, len(self.attributes)), self.attributes)
        sample = decode(_one_batch(some.engine.fetch(query)))
        return replace(self, examples=some, sample=sample, fetched=None)

    def fetch_all(self, beside: Expr) -> tuple[Block, np.ndarray]:
        """All rows, and the values of one more column."""
        query, decode = _encoded(self.examples, self.examples.rows, self.attributes)
        table = self.examples.engine.fetch(query._replace(columns=(*query.columns, beside)))
        batch = _one_batch(table)
        return decode(batch.remove_column(len(query.columns))), batch.columns[-1].to_numpy()

    def sketch(self) -> IdSketch | None:
        if self.examples.case_id is None:
            return None
        return IdSketch.of(self.sample.keys, self.examples.n_rows)


def _encoded(
    examples: Examples, rows: Rows, attributes: Sequence[Attribute], as_text: Collection[str] = ()
) -> tuple[Query, Decoder]:
    unfilled = [a if a.fill is None else replace(a, fill=None) for a in attributes]
    inputs, (key, rest) = Inputs(unfilled, range(len(unfilled)), as_text), begun(examples.key)
    after = [examples.label, key, *([examples.weight[1]] if examples.weight else [])]
    query = rows.select(inputs.columns(examples.predictors, after=after), ordered=False)
    weighted = examples.weight is not None
    return query, Decoder(inputs, bool(examples.classes), rest, weighted, _fills(attributes))


def _fills(attributes: Sequence[Attribute]) -> np.ndarray | None:
    fills = np.array([attribute.fill for attribute in attributes], float)[:, None]
    return None if np.isnan(fills).all() else fills


def _text_names(examples: Examples) -> list[str]:
    return [name for name, column in examples.predictors.items() if column.type is Type.TEXT]


def _sampled(examples: Examples, n_columns: int) -> Rows:
    share = sample_share(examples.n_rows, n_columns)
    return examples.rows if share >= 1 else examples.rows.where(below_share(examples.key, share))


def _one_batch(table: pa.Table) -> pa.RecordBatch:
    return table.combine_chunks().to_batches()[0]


def _first_look(examples: Examples, has_free_text: bool) -> tuple[pa.Table, pa.Table | None]:
    """The sample, with all text as it is; and all rows, if fetching them spares a query."""
    engine, names, n_columns = examples.engine, _text_names(examples), len(examples.predictors)
    n_bytes = examples.n_rows * (8 * (n_columns + 2) + _TEXT_BYTES * len(names))
    # A stored table is cheap to read twice. A join is not.
    is_stored = isinstance(source := examples.rows.source, Scan) and source.keeps_order
    room = min(engine.memory_budget // 8, _MOST_FETCHED_BYTES if is_stored else math.inf)
    fetches_all = engine.embedded and n_bytes <= room and not has_free_text
    unlearnt = [Attribute(name, kind_of(column)) for name, column in examples.predictors.items()]
    rows = examples.rows if fetches_all else _sampled(examples, n_columns)
    query, decode = _encoded(examples, rows, unlearnt, names)
    table, share = engine.fetch(query), sample_share(examples.n_rows, n_columns)
    if share >= 1 or not fetches_all:
        return table, None
    return table.filter(in_sample(decode.keys(table), share)), table


def prepare(
    examples: Examples, max_codes: int, fill_missing: bool, free_text: Mapping[str, TextOptions]
) -> Prepared:
    """A category gets `max_codes` codes at most. `fill_missing` fills with the mean or mode."""
    names, (table, fetched) = _text_names(examples), _first_look(examples, bool(free_text))
    texts = dict(zip(names, table.columns, strict=False))
    counts = {n: texts[n].drop_null().value_counts() for n in names if n not in free_text}
    attributes: list[Attribute] = []
    for name, column in examples.predictors.items():
        if name in free_text:
            attributes += word_attributes(name, texts[name], free_text[name])
        elif name in counts:
            attributes.append(category_of(name, counts[name], max_codes))
        else:
            attributes.append(Attribute(name, kind_of(column)))
    _, decode = _encoded(examples, examples.rows, attributes, names)
    order = [*map(names.index, decode.inputs.text_names), *range(len(names), table.num_columns)]
    table = table.select(order)
    if free_text:
        # Each word is a column, so fewer rows fit in the sample.
        share = sample_share(examples.n_rows, len(attributes))
        table = table if share >= 1 else table.filter(in_sample(decode.keys(table), share))
    sample = decode(_one_batch(table))
    missing = np.isnan(sample.values).mean(axis=1)
    empty = _without_values(examples, [attributes[at].name for at in np.flatnonzero(missing == 1)])
    for at, attribute in enumerate(attributes):
        if attribute.name in free_text:
            continue
        # New rows have an unknown level about as often as these have one that is seen once.
        lone = _n_lone_levels(counts[attribute.name]) if attribute.levels else 0
        attributes[at] = replace(
            attribute,
            kind=Kind.EMPTY if attribute.name in empty else attribute.kind,
            fill=_typical(attribute, sample.values[at]) if fill_missing else None,
            missing_share=min(1.0, float(missing[at]) + lone / len(sample.keys)),
        )
    replace(decode, fills=_fills(attributes)).filled(sample.values)
    n_levels = {name: len(levels) for name, levels in counts.items()}
    return Prepared(examples, tuple(attributes), sample, n_levels, fetched)


def kind_of(column: Expr) -> Kind:
    return Kind.ANSWER if column.type is Type.BOOLEAN else KIND_OF_FAMILY[column.type.family]


def category_of(name: str, counts: pa.StructArray, max_codes: int) -> Attribute:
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
