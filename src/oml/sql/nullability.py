"""Whether a column can hold NULL, which decides its pandas type before any value is seen."""

from collections.abc import Callable, Collection, Iterator, Sequence

from oml.sql import expressions as ex
from oml.sql import functions as fn

_NEVER_NULL = {
    "is_null",
    "is_null_or_nan",
    "same",
    "count",
    "count_rows",
    "count_distinct",
    "row_number",
    "rank",
}
_NULL_ONLY_IF_ALL_ARE = {"coalesce", "greatest", "least"}


def may_be_null(
    columns: Sequence[ex.Expr],
    fields_with_nulls: Callable[[Sequence[ex.Field]], Collection[ex.Field]],
    conditions: Sequence[ex.Expr] = (),
) -> list[bool]:
    """`conditions` are those that the rows meet."""
    nodes = list(ex.walk(columns, set(_tested_present(conditions)), _sources_of_null))
    nullable: set[ex.Expr] = set(fields_with_nulls([n for n in nodes if isinstance(n, ex.Field)]))
    for expr in nodes:
        inputs = [source in nullable for source in _sources_of_null(expr)]
        needs_all = isinstance(expr, ex.Call) and expr.op in _NULL_ONLY_IF_ALL_ARE
        if _makes_null(expr) or (all(inputs) if needs_all else any(inputs)):
            nullable.add(expr)
    return [column in nullable for column in columns]


def _tested_present(conditions: Sequence[ex.Expr]) -> Iterator[ex.Expr]:
    def conjuncts(expr: ex.Expr) -> Sequence[ex.Expr]:
        return expr.args if isinstance(expr, ex.Call) and expr.op == "and" else ()

    for condition in ex.walk(conditions, children=conjuncts):
        match condition:
            case ex.Call(op="not", args=[ex.Call(op="is_null", args=[value])]):
                yield value
            case ex.Call(op="not", args=[ex.Call(op="is_null_or_nan", args=[value])]):
                yield fn.nan_as_null(value)


def _makes_null(expr: ex.Expr) -> bool:
    match expr:
        case ex.Constant(value=None) | ex.Joined(optional=True):
            return True
        case ex.Call(op="whole_part" | "recoded_plain"):
            return True
        case ex.Call(op="zero_as_null", args=(divisor,)):
            return not (isinstance(divisor, ex.Constant) and divisor.value)
        case ex.Call(op="element"):
            return any(item.value is None for item in expr.parameter)
    return False


def _sources_of_null(expr: ex.Expr) -> Sequence[ex.Expr]:
    match expr:
        case ex.Call() | ex.Aggregate() | ex.Window() if expr.op in _NEVER_NULL:
            return ()
        case ex.Call(op="where_present"):
            return expr.args[1:]
        case ex.Call(op="case"):
            return (*expr.args[1::2], expr.args[-1])
        case ex.Call() | ex.Aggregate() | ex.Window():
            return expr.args
        case ex.Joined() | ex.GroupKey() | ex.Checked():
            return (expr.inner,)
        case ex.Stacked():
            return expr.inners
    return ()
