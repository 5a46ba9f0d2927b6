"""How single operations and values are spelt. A dialect holds only what differs from here."""

import datetime
import math
from collections.abc import Sequence
from typing import Any, ClassVar

from oml.sql.expressions import Branch, Call, Constant, Score
from oml.sql.types import Type

_INFIX = {"=", "<>", "<", "<=", ">", ">=", "+", "-", "*", "/", "and", "or", "||"}


class Dialect:
    type_names: ClassVar[dict[Type, str]] = {
        Type.BOOLEAN: "BOOLEAN",
        Type.INTEGER: "BIGINT",
        Type.FLOAT: "DOUBLE PRECISION",
        Type.TEXT: "VARCHAR",
        Type.DATE: "DATE",
        Type.TIMESTAMP: "TIMESTAMP",
        Type.ZONED_TIMESTAMP: "TIMESTAMP WITH TIME ZONE",
        Type.INTERVAL: "INTERVAL",
    }
    # {0}, {1}: one argument. {all}: all of them. {list}: the constant list. {type}: the result's.
    templates: ClassVar[dict[str, str]] = {
        "abs": "abs({0})",
        "boolean_as_integer": "CAST(CAST({0} AS INTEGER) AS BIGINT)",
        "cast": "CAST({0} AS {type})",
        "coalesce": "coalesce({all})",
        "count": "count({0})",
        "count_distinct": "count(DISTINCT {0})",
        "count_rows": "count(*)",
        "floor": "floor({0})",
        "greatest": "greatest({all})",
        "integer_sum": "CAST(sum({0}) AS BIGINT)",
        "is_null": "({0} IS NULL)",
        "least": "least({all})",
        "ln": "ln({0})",
        "low_32_bits": "CAST({0} & 4294967295 AS BIGINT)",
        "max": "max({0})",
        "mean": "avg({0})",
        "min": "min({0})",
        "nan_as_null": "nullif({0}, CAST('NaN' AS {type}))",
        "not": "(NOT {0})",
        "power": "power({0}, {1})",
        "quantile": "percentile_cont({1}) WITHIN GROUP (ORDER BY {0})",
        "rank": "rank()",
        "remainder": "({0} % {1})",
        "row_number": "row_number()",
        "same": "({0} IS NOT DISTINCT FROM {1})",
        "shift_16": "({0} >> 16)",
        "shift_32": "({0} >> 32)",
        "std": "stddev_samp({0})",
        "sum": "sum({0})",
        "zero_as_null": "nullif({0}, 0)",
    }

    def quote(self, name: str) -> str:
        if "\0" in name:
            raise ValueError(f"The name {name!r} holds a NUL character, which no database takes.")
        return '"' + name.replace('"', '""') + '"'

    def qualified(self, *parts: str | None) -> str:
        return ".".join(self.quote(part) for part in parts if part is not None)

    def text(self, value: str) -> str:
        return "'" + value.replace("'", "''") + "'"

    def number(self, value: float) -> str:
        return f"CAST('{value!r}' AS {self.type_names[Type.FLOAT]})"

    def binary(self, value: bytes) -> str:
        raise NotImplementedError

    def constant(self, constant: Constant) -> str:
        value: Any = constant.value
        if constant.type is Type.OTHER:
            return "NULL"
        match value:
            case None:
                spelt = "NULL"
            case bool():
                return str(value).upper()
            case int():
                spelt = str(value)
            case float():
                return self.number(value)
            case str():
                return self.text(value)
            case bytes():
                return self.binary(value)
            case datetime.timedelta():
                spelt = self.text(f"{value // datetime.timedelta(microseconds=1)} microseconds")
            case _:
                spelt = self.text(str(value))
        return self.cast(spelt, constant.type)

    def cast(self, sql: str, type_: Type) -> str:
        return self.apply("cast", [sql], type_)

    def call(self, call: Call, args: Sequence[str]) -> str:
        if call.op in _INFIX:
            return _balanced(call.op.upper(), args)
        if call.op == "case":
            pairs = zip(args[:-1:2], args[1::2], strict=True)
            branches = " ".join(f"WHEN {test} THEN {value}" for test, value in pairs)
            return f"CASE {branches} ELSE {args[-1]} END"
        return self.apply(call.op, args, call.type, call.parameter or ())

    def apply(
        self, op: str, args: Sequence[str], type_: Type, constants: Sequence[Constant] = ()
    ) -> str:
        return self.templates[op].format(
            *args,
            all=", ".join(args),
            list=", ".join(map(self.constant, constants)),
            type=self.type_names.get(type_),
        )

    def decision(self, tree: Branch | int, inputs: Sequence[str]) -> str:
        # A chain of `otherwise` becomes one CASE, which keeps the nesting shallow.
        branches = []
        while isinstance(tree, Branch):
            if isinstance(tree.operand, tuple):
                codes = ", ".join(map(str, tree.operand)) or "NULL"
                test = f"{inputs[tree.input]} IN ({codes})"
            else:
                test = f"{inputs[tree.input]} {tree.test} {self.number(tree.operand)}"
            branches.append(f"WHEN {test} THEN {self.decision(tree.then, inputs)}")
            tree = tree.otherwise
        return f"CASE {' '.join(branches)} ELSE {tree} END" if branches else str(tree)

    def whole_row(self, table_alias: str) -> str:
        return table_alias

    def spread_row(self, column: str) -> str:
        return f"{column}.*"

    def kernel_call(self, score: Score, inputs: Sequence[str]) -> str:
        """A call of the function that the engine registers for a scorer. It gives a struct."""
        raise NotImplementedError

    def kernel_output(self, column: str, index: int) -> str:
        return f"{column}.o{index}"


class DuckDB(Dialect):
    type_names: ClassVar = Dialect.type_names | {Type.FLOAT: "DOUBLE", Type.BYTES: "BLOB"}
    templates: ClassVar = Dialect.templates | {
        "element": "[{list}][{0} + 1]",
        # A hash lookup: ten times as fast as CASE, and no slower with more levels.
        "index_in_enum": "CAST(enum_code(TRY_CAST({0} AS ENUM({list}))) AS BIGINT)",
        "index_in": "CAST(list_position([{list}], {0}) - 1 AS BIGINT)",
        "md5_prefix": "CAST('0x' || substr(md5({0}), 1, 8) AS BIGINT)",
        "microseconds": "epoch_us({0})",
        "quantile": "quantile_cont({0}, {1})",
        "quotient": "({0} // {1})",
        "three_decimals": (
            r"regexp_replace(regexp_replace(CAST(CAST({0} AS DECIMAL(38, 3)) AS VARCHAR), "
            r"'\.?0+$', ''), '^(-?)0\.', '\1.')"
        ),
        "xor": "xor({0}, {1})",
    }

    def text(self, value: str) -> str:
        # A NUL would end the statement.
        parts = [Dialect.text(self, part) for part in value.split("\0")]
        return parts[0] if len(parts) == 1 else f"({' || chr(0) || '.join(parts)})"

    def number(self, value: float) -> str:
        if math.isinf(value):
            return super().number(value)
        # Without an exponent it would be a DECIMAL.
        spelt = repr(value) if "e" in repr(value) else f"{value!r}e0"
        return f"({spelt})" if value < 0 else spelt

    def binary(self, value: bytes) -> str:
        return f"unhex('{value.hex()}')"

    def call(self, call: Call, args: Sequence[str]) -> str:
        if call.op == "index_in" and all(
            level.type is Type.TEXT and "\0" not in level.value for level in call.parameter
        ):
            return self.apply("index_in_enum", args, call.type, call.parameter)
        return super().call(call, args)

    def kernel_name(self, score: Score) -> str:
        return f"oml_score_{len(score.inputs)}_{score.scorer.n_outputs}"

    def kernel_call(self, score: Score, inputs: Sequence[str]) -> str:
        # One struct costs a fraction of as many arguments. Its first field names the scorer.
        fields = [self.number(float(id(score.scorer))), *inputs]
        struct = ", ".join(f"i{i} := {field}" for i, field in enumerate(fields))
        return f"{self.kernel_name(score)}(struct_pack({struct}))"


DIALECTS: dict[str, Dialect] = {"duckdb": DuckDB()}


def _balanced(op: str, args: Sequence[str]) -> str:
    """Engines limit the depth of an expression, and a long chain is slow to plan."""
    if len(args) == 1:
        return args[0]
    middle = len(args) // 2
    return f"({_balanced(op, args[:middle])} {op} {_balanced(op, args[middle:])})"
