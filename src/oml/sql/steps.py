"""Writes expressions as SQL, in a chain of steps that gives shared and deep ones their own columns.

Users' names appear only where a table is read; every other column has a generated alias. So
no name can clash, and `a` and `A` stay apart.
"""

import re
import uuid
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import chain, count

from oml.sql import arrays, plan
from oml.sql import expressions as ex
from oml.sql.dialects.base import Dialect
from oml.sql.expressions import Expr, SortKey
from oml.sql.kernels import NoSqlForm, of_numbers
from oml.sql.types import Type

# Deeper expressions are cut into stages, far below any engine's limit.
_MAX_DEPTH = 40


@dataclass
class Lookup:
    """A score that the engine must compute first. It puts an array of the outputs for `marker`."""

    score: ex.Score
    # Selects a key and the inputs, for each row that needs the score.
    source: str
    # The column of that key, where the marker stands.
    key: str
    marker: str


@dataclass
class Statement:
    """SQL, and what the engine must see to before it runs."""

    sql: str = ""
    scans: set[plan.Scan] = field(default_factory=set)
    fields: set[ex.Field] = field(default_factory=set)
    scores: set[ex.Score] = field(default_factory=set)
    checks: set[ex.Checked] = field(default_factory=set)
    lookups: list[Lookup] = field(default_factory=list)

    def replace(self, marker: str, sql: str) -> None:
        self.sql = self.sql.replace(marker, sql)
        for lookup in self.lookups:
            lookup.source = lookup.source.replace(marker, sql)


@dataclass
class Scope:
    """A FROM clause, the filter still to apply to it, and the columns that it offers."""

    table: str
    columns: dict[Expr, str]
    where: list[str] = field(default_factory=list)
    # The table is the user's own, so `*` would bring in the user's names.
    is_stored: bool = False

    def select(self, items: Iterable[str], suffix: str = "") -> str:
        where = f" WHERE {' AND '.join(self.where)}" if self.where else ""
        return f"SELECT {', '.join(items) or '1'} FROM {self.table}{where}{suffix}"


class Steps:
    """The common table expressions of one statement, so far."""

    def __init__(self, dialect: Dialect, kernels: bool, looks_up: bool) -> None:
        self._dialect = dialect
        self._kernels, self._looks_up = kernels, looks_up
        self._steps: list[str] = []
        # The columns that `*` stands for, in each step that is to be narrowed.
        self._starred: dict[int, list[str]] = {}
        self.statement = Statement()
        self.aliases = (f"oml_c{number}" for number in count(1))
        self.relies_on_scan_order = False

    def with_steps(self, select: str) -> str:
        """A starred step passes on only the columns that later ones mention."""
        steps, later = list(self._steps), select
        mentioned: set[str] = set()
        for i in reversed(range(min(self._starred, default=len(steps)), len(steps))):
            mentioned.update(re.findall(r"oml_c\d+", later))
            later = steps[i]
            if i in self._starred:
                kept = ", ".join(alias for alias in self._starred[i] if alias in mentioned)
                steps[i] = later.replace("*", kept or "1", 1)
        return "WITH {}\n{}".format(",\n".join(steps), select) if steps else select

    def order_by(self, order: Sequence[SortKey], scope: Scope) -> str:
        terms = [
            f"{self.comparable(key.expr, scope)} {'ASC' if key.ascending else 'DESC'} "
            f"NULLS {'LAST' if key.nulls_last else 'FIRST'}"
            for key in order
            if not isinstance(key.expr, ex.Constant)
        ]
        return f" ORDER BY {', '.join(terms)}" if terms else ""

    def comparable(self, expr: Expr, scope: Scope) -> str:
        return self._dialect.comparable(self.render(expr, scope), expr.type)

    def prepare(self, scope: Scope, exprs: Sequence[Expr], also_read: Sequence[Expr] = ()) -> None:
        """Give scores, and shared or deep subexpressions, columns of their own."""
        if not self._kernels:
            for score in ex.find(ex.Score, exprs, scope.columns):
                self._score_in_sql(scope, score)
        nodes = list(ex.walk(exprs, scope.columns))
        uses = Counter(chain.from_iterable(expr.children for expr in nodes))
        uses.update(chain.from_iterable(map(self._dialect.repeated, nodes)))
        uses.update(also_read)
        depth: dict[Expr, int] = defaultdict(int)
        ready_after: dict[Expr, int] = defaultdict(int)
        stages: dict[int, list[Expr]] = {}
        for expr in nodes:
            if children := expr.children:
                depth[expr] = max(map(depth.__getitem__, children))
                ready_after[expr] = max(map(ready_after.__getitem__, children))
            depth[expr] += 1
            # One with no children is a constant, such as a format, and must stay one.
            shared = uses[expr] > 1 and children and isinstance(expr, ex.Call | ex.Decision)
            if isinstance(expr, ex.Score) or shared or depth[expr] > _MAX_DEPTH:
                depth[expr] = 0
                ready_after[expr] += 1
                stages.setdefault(ready_after[expr], []).append(expr)
        for number, stage in sorted(stages.items()):
            items = {e: self._dialect.staged(self.render(e, scope), number) for e in stage}
            self.extend(scope, items, self._dialect.fence)

    def _score_in_sql(self, scope: Scope, score: ex.Score) -> None:
        try:
            outputs = self._dialect.score_outputs(plain := of_numbers(score))
        except NoSqlForm:
            if not self._looks_up:
                raise
            plain, outputs = score, self._looked_up(scope, score)
        first = self._dialect.first_tree(plain, outputs)
        if first is not None and not self.relies_on_scan_order:
            self.prepare(scope, [first])
            self.extend(scope, {first: self.render(first, scope)}, self._dialect.fence)
            scope.where.append(self._dialect.by_leaf(scope.columns[first]))
        self.prepare(scope, outputs)
        items: dict[Expr, str] = {
            ex.ScoreOutput(output.type, score, i): self.render(output, scope)
            for i, output in enumerate(outputs)
        }
        self.extend(scope, items, self._dialect.fence)

    def _looked_up(self, scope: Scope, score: ex.Score) -> list[Expr]:
        key = ex.Call(Type.TEXT, "row_digest", score.inputs)
        self.prepare(scope, score.inputs, also_read=score.inputs)
        items = [self.render(expr, scope) for expr in (key, *score.inputs)]
        source = self.with_steps(scope.select(items))
        self.extend(scope, {key: items[0]}, self._dialect.fence)
        lookup = Lookup(score, source, scope.columns[key], f"oml_lookup_{uuid.uuid4().hex}")
        self.statement.lookups.append(lookup)
        found = ex.Call(Type.OTHER, "looked_up", (), lookup.marker)
        self.extend(scope, {found: lookup.marker}, self._dialect.fence)
        return [arrays.item(found, place, Type.FLOAT) for place in range(score.scorer.n_outputs)]

    def render(self, expr: Expr, scope: Scope) -> str:
        if expr in scope.columns:
            return scope.columns[expr]
        args = [self.render(child, scope) for child in expr.children]
        match expr:
            case ex.Constant():
                return self._dialect.constant(expr)
            case ex.Call():
                return self._dialect.call(expr, args)
            case ex.Decision():
                return self._dialect.cast(self._dialect.decision(expr.tree, args), expr.type)
            case ex.Checked():
                self.statement.checks.add(expr)
                return args[0]
            case ex.Score():
                self.statement.scores.add(expr)
                return self._dialect.kernel_call(expr, args)
            case ex.ScoreOutput():
                return self._dialect.kernel_output(args[0], expr.index)
        raise TypeError(f"A {type(expr).__name__} expression does not belong to these rows.")

    def project(self, scope: Scope, items: dict[Expr, str], suffix: str = "") -> Scope:
        """A new scope of `items` alone."""
        aliases = {expr: next(self.aliases) for expr in items}
        named = [f"{sql} AS {aliases[expr]}" for expr, sql in items.items()]
        return Scope(self.step(scope.select(named, suffix)), aliases)

    def extend(self, scope: Scope, items: dict[Expr, str], suffix: str = "") -> None:
        """Apply the scope's filter, and add `items` to its columns."""
        if scope.is_stored:
            vars(scope).update(vars(self.project(scope, scope.columns | items, suffix)))
            return
        aliases = {expr: next(self.aliases) for expr in items}
        named = [f"{sql} AS {aliases[expr]}" for expr, sql in items.items()]
        if self._dialect.narrows_steps:
            self._starred[len(self._steps)] = list(scope.columns.values())
        scope.table = self.step(scope.select(["*", *named], suffix))
        scope.columns.update(aliases)
        scope.where = []

    def step(self, select: str) -> str:
        name = f"oml_t{len(self._steps) + 1}"
        self._steps.append(self._dialect.step(len(self._steps) + 1, name, select))
        return name
