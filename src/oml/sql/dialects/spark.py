"""Spark SQL, spelt so that neither the session's time zone nor its ANSI mode shows in a score."""

import datetime
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import accumulate
from typing import ClassVar

from oml.sql.dialects import aggregates, scalars
from oml.sql.dialects.base import Dialect
from oml.sql.expressions import Call, Constant, Expr, Score
from oml.sql.types import Type

# Spark replaces `${name}` anywhere in a statement, before it is parsed.
_ESCAPES = str.maketrans({"\\": r"\\", "'": r"\'", "$": r"\u0024", "\0": r"\u0000"})
_MICROSECONDS = "CAST(CAST({} AS DECIMAL(19, 6)) * 1000000 AS BIGINT)"
_SINCE_1970 = "CAST({0} AS TIMESTAMP_NTZ) - TIMESTAMP_NTZ '1970-01-01 00:00:00'"
_DEEP = 32
_MOST_FOLDED_STAGES = 8
_REPEAT_ARGUMENTS = {"divide", "float_as_text"}


class Spark(Dialect):
    regex_syntax = scalars.SPARK_REGEX
    time_formats = scalars.SPARK_TIMES
    type_names: ClassVar = Dialect.type_names | {
        Type.FLOAT: "DOUBLE",
        Type.TEXT: "STRING",
        Type.BYTES: "BINARY",
        Type.TIMESTAMP: "TIMESTAMP_NTZ",
        Type.ZONED_TIMESTAMP: "TIMESTAMP_LTZ",
        Type.INTERVAL: "INTERVAL DAY TO SECOND",
    }
    templates: ClassVar = Dialect.templates | {
        **aggregates.SPARK,
        **scalars.SPARK,
        # Spark refuses to divide by 0. The power is an infinity with the sign of the zero.
        "divide": "if({1} = 0, {0} * power({1}, -1), {0} / {1})",
        "element": "get(array({list}), CAST({0} AS INT))",
        "float_as_integer": "CAST(rint({0}) AS BIGINT)",
        # As Python prints it. Java takes to an exponent sooner, and writes that otherwise.
        "float_as_text": (
            "if(abs({0}) >= 1e-4 AND abs({0}) < 1e16, regexp_replace(CAST(CAST(CAST({0} AS STRING) "
            "AS DECIMAL(38, 21)) AS STRING), '(?<=[0-9])0+$', ''), "
            "regexp_replace(regexp_replace(regexp_replace(replace(lower(CAST({0} AS STRING)), "
            "'infinity', 'inf'), '[.]0e', 'e'), 'e(?=[0-9])', 'e+'), 'e-(?=[0-9]$)', 'e-0'))"
        ),
        # Spark's floor gives a BIGINT. Larger doubles are whole already.
        "floor": "if(abs({0}) < 9e15, CAST(floor({0}) AS DOUBLE), {0})",
        "index_in": "(nullif(array_position(array({list}), {0}), 0) - 1)",
        "interval_microseconds": _MICROSECONDS.format("{0}"),
        "is_null_or_nan": "(nanvl({0}, NULL) IS NULL)",
        "md5_prefix": "CAST(conv(substr(md5({0}), 1, 8), 16, 10) AS BIGINT)",
        # A model's SQL does not know whether the column that it will meet has a zone.
        "microseconds": (
            "if(typeof({0}) = 'timestamp', unix_micros(CAST({0} AS TIMESTAMP_LTZ)), "
            f"{_MICROSECONDS.format(_SINCE_1970)})"
        ),
        "nan_as_null": "nanvl({0}, NULL)",
        "quotient": "({0} div {1})",
        "shift_16": "shiftright({0}, 16)",
        # Ranks are 32 bits wide, and such a value would not be shifted at all.
        "shift_32": "shiftright(CAST({0} AS BIGINT), 32)",
        "three_decimals": (
            "regexp_replace(regexp_replace(CAST(CAST({0} AS DECIMAL(38, 3)) AS STRING), "
            "'[.]?0+$', ''), '^(-?)0[.]', '$1.')"
        ),
        "through_text": "CAST(CAST({0} AS STRING) AS {type})",
        "xor": "({0} ^ {1})",
    }

    def quote(self, name: str) -> str:
        super().quote(name)  # refuses what no database takes
        quoted = "`" + name.replace("`", "``") + "`"
        return f"IDENTIFIER({self.text(quoted)})" if "${" in name else quoted

    def text(self, value: str) -> str:
        return f"'{value.translate(_ESCAPES)}'"

    def number(self, value: float) -> str:
        if math.isinf(value):
            return super().number(value)
        return f"({value!r}D)" if value < 0 else f"{value!r}D"

    def binary(self, value: bytes) -> str:
        return f"X'{value.hex()}'"

    def constant(self, constant: Constant) -> str:
        if isinstance(constant.value, datetime.timedelta):
            seconds = Decimal(constant.value // datetime.timedelta(microseconds=1)).scaleb(-6)
            return self.cast(f"INTERVAL '{seconds:f}' SECOND", Type.INTERVAL)
        return super().constant(constant)

    def call(self, call: Call, args: Sequence[str]) -> str:
        if _searches_long_list(call):
            # The search tries each value in turn, so a hashed IN spares it the misses.
            found = self.apply("in", args, Type.BOOLEAN, call.parameter)
            return f"if({found}, {super().call(call, args)}, NULL)"
        op = _own_operation(call)
        return super().call(call, args) if op is None else self.apply(op, args, call.type)

    def repeated(self, expr: Expr) -> Sequence[Expr]:
        if isinstance(expr, Call) and (
            _own_operation(expr) in _REPEAT_ARGUMENTS or _searches_long_list(expr)
        ):
            return expr.args
        return super().repeated(expr)

    def staged(self, sql: str, stage: int) -> str:
        # Spark folds steps back into one expression, until that overflows its stack, unless they
        # seem random. That also keeps filters from reaching the files, so it is done sparingly.
        nesting = accumulate(1 if mark == "(" else -1 for mark in re.findall("[()]", sql))
        if stage % _MOST_FOLDED_STAGES and max(nesting, default=0) < _DEEP:
            return sql
        return f"if(spark_partition_id() < 0, NULL, {sql})"

    def whole_row(self, table_alias: str) -> str:
        return f"struct({table_alias}.*)"

    def kernel_name(self, score: Score) -> str:
        return f"oml_score_{id(score.scorer):x}"

    def kernel_call(self, score: Score, inputs: Sequence[str]) -> str:
        # The first argument tells the number of rows to a scorer that has no inputs.
        return f"{self.kernel_name(score)}({', '.join(['0D', *inputs])})"


def _own_operation(call: Call) -> str | None:
    """The template for a call whose spelling depends on its arguments."""
    if not call.args:
        return None
    last = call.args[-1]
    match call.op, last.type, call.type:
        case "/", _, _ if not (isinstance(last, Constant) and last.value):
            return "divide"
        case "microseconds", Type.INTERVAL, _:
            return "interval_microseconds"
        case "cast", Type.FLOAT, Type.INTEGER:
            return "float_as_integer"
        case "cast", Type.FLOAT, Type.TEXT:
            return "float_as_text"
        case "cast", source, target if Type.TEXT is not target and source.family != target.family:
            return "through_text"
    return None


def _searches_long_list(call: Call) -> bool:
    return call.op == "index_in" and len(call.parameter) >= 100
