"""How single operations and values are spelt. A dialect holds only what differs from here."""

import datetime
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any, ClassVar

from oml.sql.dialects import aggregates, scalars
from oml.sql.expressions import Branch, Call, Constant, Decision, Expr, Field, Score
from oml.sql.patterns import Pattern
from oml.sql.plan import Scan
from oml.sql.types import Type

_INFIX = {"=", "<>", "<", "<=", ">", ">=", "+", "-", "*", "/", "and", "or", "||"}


class Dialect:
    # Ends a step whose new columns must be computed once, not copied into each of their uses.
    fence: ClassVar[str] = ""
    # Whether a step must drop the columns that are no longer needed, to stay within a limit.
    narrows_steps: ClassVar[bool] = False
    # Whether `field` gives just a name, so that no first step need rename the columns.
    reads_in_place: ClassVar[bool] = False
    # Whether a running sum with no ORDER BY takes rows in the order that they come, and keeps it.
    streams_sums: ClassVar[bool] = False
    # Whether UNION ALL hands on its parts one after the other, each in its own order.
    stacks_in_order: ClassVar[bool] = False
    regex_syntax: ClassVar[scalars.RegexSyntax]
    time_formats: ClassVar[scalars.TimeFormats]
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
        **aggregates.STANDARD,
        **scalars.STANDARD,
        "abs": "abs({0})",
        "boolean_as_integer": "CAST(CAST({0} AS INTEGER) AS BIGINT)",
        "cast": "CAST({0} AS {type})",
        "coalesce": "coalesce({all})",
        "floor": "floor({0})",
        "greatest": "greatest({all})",
        "is_null": "({0} IS NULL)",
        "is_null_or_nan": "coalesce(isnan({0}), TRUE)",
        "least": "least({all})",
        "ln": "ln({0})",
        "low_32_bits": "CAST({0} & 4294967295 AS BIGINT)",
        "nan_as_null": "nullif({0}, CAST('NaN' AS {type}))",
        "not": "(NOT {0})",
        "power": "power({0}, {1})",
        "remainder": "({0} % {1})",
        "same": "({0} IS NOT DISTINCT FROM {1})",
        "shift_16": "({0} >> 16)",
        "shift_32": "({0} >> 32)",
        "trim": "trim({0})",
        "trim_zeros": "trim(LEADING '0' FROM {0})",
        "trimmed_lower_case": "lower(trim({0}))",
        # Most engines' fields are read without theirs already.
        "without_collation": "{0}",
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
            case int() if not -(2**63) <= value < 2**63:
                return f"({value})"  # a wider type, which still compares with a column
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
        if call.op == "in_plain":
            return self.apply("in", args, call.type, _constants(call.args[0].type, call.parameter))
        if call.op == "recoded_plain":
            old, new = map(_constants, (call.args[0].type, call.type), call.parameter)
            index = Call(Type.INTEGER, "index_in", call.args, old)
            return self.call(Call(call.type, "element", (index,), new), [self.call(index, args)])
        if call.op == "code_in":
            index = Call(Type.INTEGER, "index_in", call.args, call.parameter)
            return self.cast(self.call(index, args), Type.FLOAT)
        if call.op == "regex":
            return self.text(self._regex(call.parameter))
        if call.op == "time_format":
            return self.text(self._time_format(call.parameter))
        return self.apply(call.op, args, call.type, call.parameter or ())

    def _regex(self, pattern: Pattern) -> str:
        syntax = self.regex_syntax
        options = syntax.by_line if pattern.by_line else syntax.whole_text
        body = "".join(syntax.marks.get(token, token) for token in pattern.tokens)
        return f"(?{options}{syntax.ignore_case * pattern.ignore_case}){body}"

    def _time_format(self, parts: Sequence[tuple[str, str]]) -> str:
        """Each part is a % code's letter, or else text."""
        spelt, pending = "", ""
        for code, text in parts:
            pending += text
            if code:
                spelt += self.time_formats.literal(pending) + self.time_formats.codes[code]
                pending = ""
        return spelt + self.time_formats.literal(pending)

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
                test = self.has_code(inputs[tree.input], tree.operand)
            else:
                test = f"{inputs[tree.input]} {tree.test} {self.number(tree.operand)}"
            branches.append(f"WHEN {test} THEN {self.decision(tree.then, inputs)}")
            tree = tree.otherwise
        return f"CASE {' '.join(branches)} ELSE {tree} END" if branches else str(tree)

    def has_code(self, value: str, codes: Sequence[int]) -> str:
        return f"{value} IN ({', '.join(map(str, codes)) or 'NULL'})"

    def repeated(self, expr: Expr) -> Sequence[Expr]:
        """The children that the spelling of `expr` reads more than once."""
        if isinstance(expr, Call):
            return [expr.args[i] for i in _repeated_places(self.templates.get(expr.op, ""))]
        return expr.inputs if isinstance(expr, Decision) else ()

    def is_join(self, call: Call) -> bool:
        """Whether the engine runs it as a join, which loses the order of the rows."""
        return False

    def staged(self, sql: str, stage: int) -> str:
        """A value that gets a column of its own, in the `stage`th step of a chain of them."""
        return sql

    def comparable(self, sql: str, type_: Type) -> str:
        """A value as it must be spelt in a sort or an aggregate. Text goes by its UTF-8 bytes."""
        return sql

    def step(self, number: int, name: str, select: str) -> str:
        return f"{name} AS ({select})"

    def table(self, scan: Scan, read: Collection[Expr], in_order: bool) -> str:
        """What follows FROM. With `in_order`, the statement relies on the scan's own order."""
        return scan.sql

    def field(self, field: Field) -> str:
        name = self.quote(field.name)
        return self.cast(name, field.type) if field.needs_cast else name

    def any_field(self, field: Field) -> str:
        """A field of a table that has not been seen: any type of its family may be stored."""
        return self.field(field)

    def join_test(self, left: str, right: str, type_: Type, nulls_match: bool) -> str:
        return self.apply("same", [left, right], type_) if nulls_match else f"{left} = {right}"

    def whole_row(self, table_alias: str) -> str:
        return table_alias

    def spread_row(self, column: str) -> str:
        return f"{column}.*"

    def score_outputs(self, score: Score) -> Sequence[Expr]:
        """A score in plain SQL."""
        return score.scorer.expressions(score.inputs)

    def first_tree(self, score: Score, outputs: Sequence[Expr]) -> Decision | None:
        """The tree by whose leaves to group the rows before they are scored, if that pays."""
        return None

    def by_leaf(self, column: str) -> str:
        """A condition that every row meets, and that brings rows of one leaf together."""
        raise NotImplementedError

    def kernel_call(self, score: Score, inputs: Sequence[str]) -> str:
        """A call of the function that the engine registers for a scorer. It gives a struct."""
        raise NotImplementedError

    def kernel_output(self, column: str, index: int) -> str:
        return f"{column}.o{index}"


def _constants(type_: Type, values: Sequence[Any]) -> tuple[Constant, ...]:
    return tuple(Constant(type_, value) for value in values)


@cache
def _repeated_places(template: str) -> list[int]:
    return [i for i in range(3) if template.count(f"{{{i}}}") > 1]


def _balanced(op: str, args: Sequence[str]) -> str:
    """Engines limit the depth of an expression, and a long chain is slow to plan."""
    if len(args) == 1:
        return args[0]
    middle = len(args) // 2
    return f"({_balanced(op, args[:middle])} {op} {_balanced(op, args[middle:])})"
