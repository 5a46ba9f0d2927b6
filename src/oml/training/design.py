"""Training rows as a model matrix, for glm, svm and nn."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from oml.fitted.attribute import Attribute, Kind
from oml.learn.linear import Design, Layout, Matrix, Role, find_design
from oml.learn.linear.design import Scale, Shift, Wild
from oml.learn.linear.matrix import Summer
from oml.learn.linear.packing import count_words
from oml.learn.linear.spread import HALF_RANGE
from oml.training.data import Block, TrainingSet
from oml.training.threads import block_pool

# What tables call the three parts of `column_names`.
NAME_COLUMNS = ["ATTRIBUTE_NAME", "ATTRIBUTE_SUBNAME", "ATTRIBUTE_VALUE"]
_FEWEST_BLOCK_ROWS = 2048
_SHIFTS: dict[str, Shift] = {"PREP_SHIFT_MEAN": "mean", "PREP_SHIFT_MIN": "min"}
_SCALES: dict[str, Scale] = {"PREP_SCALE_STDDEV": "deviation", "PREP_SCALE_RANGE": "range"}


def design_of(
    data: TrainingSet,
    settings: Mapping[str, Any] | None = None,
    reference: bool = False,
    wild: Wild = "cut",
) -> Design:
    """Numbers are prepared as the PREP_ settings say; with no settings, they are standardised.

    With `reference`, each category's commonest level has no column.
    """
    shift: Shift = "mean"
    scale: Scale = "deviation"
    if settings is not None and settings["PREP_AUTO"] == "OFF":
        shift = _SHIFTS.get(settings["PREP_SHIFT_2DNUM"])
        scale = _SCALES.get(settings["PREP_SCALE_2DNUM"])
    roles, n_codes = [_role(a) for a in data.attributes], [a.n_codes for a in data.attributes]
    return find_design(data.sample.values, roles, n_codes, reference, shift, scale, wild)


def _role(attribute: Attribute) -> Role:
    if attribute.subname is not None:
        return Role.WORD
    if attribute.kind is Kind.CATEGORY:
        return Role.CATEGORY if attribute.n_codes else Role.UNUSED
    return {Kind.EMPTY: Role.UNUSED, Kind.ANSWER: Role.FLAG}.get(attribute.kind, Role.NUMBER)


def cut_off_values(design: Design, data: TrainingSet) -> list[str]:
    """A warning for each predictor that has wild values in the sample."""
    if design.bounds is None:
        return []
    sentences = []
    for at in np.flatnonzero(design.roles == Role.NUMBER):
        own = data.attributes[at]
        spell = "{:g}".format if own.kind is Kind.NUMBER else own.value_text
        subject = f"predictor {own.name!r}"
        sentences += cut_off(subject, data.sample.values[at], design.bounds[:, at], spell)
    return sentences


def cut_off(
    subject: str, values: np.ndarray, bounds: Any, spell: Callable[[float], str] = "{:g}".format
) -> list[str]:
    low, high = bounds
    beyond = values[(values < low) | (values > high)]
    if not len(wild := beyond[np.abs(beyond) < HALF_RANGE]):
        return []
    return [
        f"The {subject} has values as extreme as {spell(wild[np.abs(wild).argmax()])}, far from "
        f"all the others, so the model cuts it off at {spell(low)} and {spell(high)}. If they "
        "stand for 'unknown', make them missing."
    ]


def column_names(
    design: Design, attributes: tuple[Attribute, ...]
) -> list[tuple[str | None, str | None, str | None]]:
    """Each column's predictor, word and level. The constant, which is first, has none of them."""
    features, codes = design.column_features[1:].tolist(), design.column_codes[1:].tolist()
    return [(None, None, None)] + [
        (a.name, a.subname, a.level_name(code) if code >= 0 else None)
        for a, code in zip((attributes[feature] for feature in features), codes, strict=True)
    ]


class Matrices(NamedTuple):
    """All training rows. A row's weight is its own, times that of its class."""

    data: TrainingSet
    pack: Callable[[Block], np.ndarray]
    # `TrainingSet.sample` in memory, in the order of its keys.
    sample: Matrix

    @classmethod
    def of(cls, data: TrainingSet, design: Design) -> Self:
        layout = Layout.of(design, _most_words(data, design))
        pack = partial(_pack, design, layout, data.class_weights)
        order = np.argsort(data.sample.keys, kind="stable")
        return cls(data, pack, Matrix(layout, pack(data.sample)).take(order))

    def mapped(self, change: Callable[[Matrix], Matrix]) -> Self:
        """With other columns. `change` is picklable."""
        pack = partial(_changed, self.pack, self.sample.layout, change)
        return self._replace(pack=pack, sample=change(self.sample))

    @contextmanager
    def passes(self) -> Iterator[Summer]:
        """Reads the rows, and gives what sums a task over them, as `Packed.sum` does."""
        if self.data.sample_is_whole and len(self.sample.rows) < 2 * _FEWEST_BLOCK_ROWS:
            with block_pool(1):
                yield self.reporting(lambda task: task(self.sample))
            return
        # A wide table comes in short blocks, and each would pay for a gradient or a Gram matrix.
        least_rows = min(max(_FEWEST_BLOCK_ROWS, self.data.n_rows // 16), 4 * _FEWEST_BLOCK_ROWS)
        with self.data.packed(self.pack, least_rows) as packed:
            layout = self.sample.layout
            yield self.reporting(lambda task: packed.sum(partial(_on_matrix, layout, task)))

    def reporting(self, work: Callable[..., Any]) -> Callable[..., Any]:
        """`work`, with a report of progress before each call. A time budget stops a fit there."""

        def reported(*arguments: Any) -> Any:
            self.data.progress.advance(0)
            return work(*arguments)

        return reported


def _most_words(data: TrainingSet, design: Design) -> int:
    words = np.flatnonzero(design.roles == Role.WORD)
    if not len(words):
        return 0
    count = partial(_rows_by_word_count, words)
    return int(np.flatnonzero(count(data.sample) if data.sample_is_whole else data.sum(count))[-1])


# Partial calls of these can be pickled, and so sent to executors.
def _rows_by_word_count(words: np.ndarray, block: Block) -> np.ndarray:
    return np.bincount(count_words(block.values, words), minlength=len(words) + 1)


def _pack(
    design: Design, layout: Layout, class_weights: tuple[float, ...] | None, block: Block
) -> np.ndarray:
    weights = block.weighted(class_weights)
    return layout.pack(design, block.values, block.labels, weights, block.keys)


def _changed(
    pack: Callable[[Block], np.ndarray],
    layout: Layout,
    change: Callable[[Matrix], Matrix],
    block: Block,
) -> np.ndarray:
    return change(Matrix(layout, pack(block))).rows


def _on_matrix(
    layout: Layout, task: Callable[[Matrix], np.ndarray], rows: np.ndarray
) -> np.ndarray:
    return task(Matrix(layout, rows))
