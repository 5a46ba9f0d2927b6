"""Keeps the first rows: FETCH FIRST, OFFSET and conditions on ROWNUM."""

from dataclasses import replace

from sqlglot import exp

from oml.oracle_sql.errors import unsupported
from oml.oracle_sql.expressions import Expressions
from oml.oracle_sql.parsing import is_word
from oml.oracle_sql.predicates import COMPARISONS
from oml.oracle_sql.sources import Column, Source
from oml.oracle_sql.values import Value, literal
from oml.sql.types import Type

_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}


def limited(source: Source, node: exp.Expr, value: Expressions) -> Source:
    t = value.translation
    fetch, offset = node.args.get("limit"), node.args.get("offset")
    if fetch is None and offset is None:
        return source
    if fetch is not None and not isinstance(fetch, exp.Fetch):
        raise ValueError(
            "Oracle's SQL has no LIMIT. Use FETCH FIRST n ROWS ONLY, or dialect='native'."
        )
    if t.repeatable and not source.in_order:
        source = t.keyed(source)

    def number(node: exp.Expr | None, default: int) -> float:
        given = node and t.speller.number(value(node))
        return max(literal(given, "A count of rows"), 0) if given else default

    skipped = int(number(offset and offset.expression, 0))
    count = number(fetch and fetch.args.get("count"), 1)
    options = fetch.args["limit_options"].args if fetch and fetch.args.get("limit_options") else {}
    order = "" if source.in_order else t.order_by(source.ordering)
    with_ties = options.get("with_ties") and t.order_by(source.order)
    if not (options.get("percent") or with_ties):
        limit = f" LIMIT {int(count)}" if fetch else ""
        return t.step(source, order + limit + f" OFFSET {skipped}" * bool(skipped))
    place = t.row_number(order)
    rank = Value(f"rank() OVER ({with_ties})", Type.INTEGER) if with_ties else place
    extra = [Column("", each) for each in (place, rank, Value("count(*) OVER ()", Type.INTEGER))]
    counted = t.step(replace(source, columns=(*source.columns, *extra)))
    place, rank, total = (column.value for column in counted.columns[-3:])
    most = f"ceil({total} * {count!r} / 100.0)" if options.get("percent") else int(count)
    where = (f"{place} > {skipped}", f"{rank} <= {skipped} + {most}")
    key = counted.key or (place,)
    return t.step(
        replace(counted, columns=counted.columns[:-3], where=where, key=key, in_order=False)
    )


def most_rows(condition: exp.Expr, value: Expressions) -> int:
    """A row that fails the test takes no number, so that `ROWNUM > 1` keeps none."""
    if isinstance(condition, exp.Between) and is_word(condition.this, "ROWNUM"):
        tests = [(">=", condition.args["low"]), ("<=", condition.args["high"])]
    elif type(condition) in COMPARISONS and is_word(condition.this, "ROWNUM"):
        tests = [(COMPARISONS[type(condition)], condition.expression)]
    elif type(condition) in COMPARISONS and is_word(condition.expression, "ROWNUM"):
        operator = COMPARISONS[type(condition)]
        tests = [(_MIRRORED.get(operator, operator), condition.this)]
    else:
        raise unsupported("ROWNUM in such a condition", "Compare it with a number, beside AND.")
    most = every = 2**31 - 1
    for operator, node in tests:
        bound = float(literal(value(node), "A bound of ROWNUM"))
        below = -int(-bound // 1) - 1
        counts = {"<": below, "<=": int(bound), "=": int(bound == 1)}
        counts |= {">": every * (bound < 1), ">=": every * (bound <= 1)}
        counts["<>"] = below if bound >= 1 and bound.is_integer() else every
        most = min(most, max(counts[operator], 0))
    return most
