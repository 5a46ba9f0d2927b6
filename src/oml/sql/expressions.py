"""Expression nodes. Build them with `oml.sql.functions`, which checks types and handles NaN."""

from __future__ import annotations

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypeVar

from oml.sql.node import Node, node
from oml.sql.types import Type

if TYPE_CHECKING:
    import numpy as np

    from oml.sql.plan import Rows, Scan

_E = TypeVar("_E", bound="Expr")


@node
class Expr(Node):
    type: Type

    @property
    def children(self) -> tuple[Expr, ...]:
        """The expressions, over the same source, that this one is computed from."""
        return ()


@node
class Constant(Expr):
    value: Any


@node
class Call(Expr):
    """An operation from the dialect's table. `parameter` is its constant part, such as a list."""

    op: str
    args: tuple[Expr, ...]
    parameter: Any = None

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.args


@node
class Field(Expr):
    """A stored column. `needs_cast` is set where its stored type is not the usual one."""

    scan: Scan
    name: str
    needs_cast: bool = False


@node
class Position(Expr):
    """The row's place, from 1, in a scan that keeps its order."""


@node
class WholeRow(Expr):
    """All columns of a scan whose columns are not known."""


@node
class Joined(Expr):
    """An expression of one side of a join. `optional` sides may have no matching row."""

    side: Literal["left", "right"]
    inner: Expr
    optional: bool


@node
class Stacked(Expr):
    """One column of a stack, given as its expression in each part."""

    inners: tuple[Expr, ...]


@node
class GroupKey(Expr):
    inner: Expr


@node
class Aggregate(Expr):
    """A function of a group's rows. `parameter` is its constant list."""

    op: str
    args: tuple[Expr, ...]
    parameter: tuple[Constant, ...] = ()


class SortKey(NamedTuple):
    expr: Expr
    ascending: bool = True
    nulls_last: bool = True

    def reversed(self) -> SortKey:
        return SortKey(self.expr, not self.ascending, not self.nulls_last)


@node
class Window(Expr):
    """A function of all the rows in `over`. It is read from `over.windowed()`."""

    op: str
    args: tuple[Expr, ...]
    over: Rows
    partition: tuple[Expr, ...]
    order: tuple[SortKey, ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        return (*self.args, *self.partition, *(key.expr for key in self.order))


@node
class Checked(Expr):
    """An expression that may be used only if there are no `violations`."""

    inner: Expr
    violations: Rows
    message: str

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.inner,)


class Branch(NamedTuple):
    """A test of one input of a `Decision`. A missing input takes `otherwise`."""

    input: int
    test: Literal["<=", ">", "in"]
    operand: float | tuple[int, ...]
    then: Branch | int
    otherwise: Branch | int


@node
class Decision(Expr):
    """A decision tree with integer leaves. One node, since a forest has many thousand tests."""

    inputs: tuple[Expr, ...]
    tree: Branch | int

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.inputs


class Scorer(Protocol):
    """An immutable function from numbers to numbers, in the two forms that engines can run."""

    @property
    def n_outputs(self) -> int: ...

    def score(self, values: np.ndarray) -> np.ndarray:
        """float64 (n_inputs, n_rows), with NaN for missing, to float64 (n_outputs, n_rows)."""

    def expressions(self, inputs: Sequence[Expr]) -> Sequence[Expr]:
        """The same outputs in plain SQL."""


@node
class Score(Expr):
    """All outputs of a scorer. It is computed once a row, however many of them are read.

    Its inputs are FLOAT, after any that are TEXT.
    """

    scorer: Scorer
    inputs: tuple[Expr, ...]

    @property
    def children(self) -> tuple[Expr, ...]:
        return self.inputs


@node
class ScoreOutput(Expr):
    score: Score
    index: int

    @property
    def children(self) -> tuple[Expr, ...]:
        return (self.score,)


def walk(
    roots: Iterable[Expr],
    known: Container[Expr] = (),
    children: Callable[[Expr], Sequence[Expr]] = attrgetter("children"),
) -> Iterator[Expr]:
    """Each expression that is not `known`, once, after its children. Any depth works."""
    seen: set[Expr] = set()
    parents: list[Expr] = []
    unvisited = [iter(roots)]
    while unvisited:
        for expr in unvisited[-1]:
            if expr in seen or expr in known:
                continue
            seen.add(expr)
            if below := children(expr):
                parents.append(expr)
                unvisited.append(iter(below))
                break
            yield expr
        else:
            unvisited.pop()
            if parents:
                yield parents.pop()


def find(kind: type[_E], roots: Iterable[Expr], known: Container[Expr] = ()) -> list[_E]:
    return [expr for expr in walk(roots, known) if isinstance(expr, kind)]
