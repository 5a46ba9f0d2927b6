import json
from collections.abc import Callable, Collection, Sequence
from typing import ClassVar

from oml.sql.dialects import aggregates, scalars
from oml.sql.dialects import postgres_floats as floats
from oml.sql.dialects import postgres_trees as trees
from oml.sql.dialects.base import Dialect
from oml.sql.expressions import Call, Constant, Expr, Field, Score, WholeRow
from oml.sql.plan import Scan
from oml.sql.tree_table import Walkable
from oml.sql.types import Type

MAX_NAME_BYTES = 63

_COMPARING = {"<", "<=", ">", ">=", "greatest", "least"}
_WALKS: dict[str, Callable[..., str]] = {
    "sums_by_class": trees.sums_by_class,
    "sums_by_input": trees.sums_by_input,
}
# A literal of each type, to stand in for NULL in a join. Any other type takes '0'.
_STAND_INS = dict.fromkeys((Type.DATE, Type.TIMESTAMP, Type.ZONED_TIMESTAMP), "'epoch'")
# The planner guesses that a limit which it cannot see keeps a tenth of the rows.
_UNSEEN_LIMITS = 9
# The planner copies all earlier steps for each one that it inlines, so long chains are cut.
_LONGEST_CHAIN = 40


class Postgres(Dialect):
    # Quoted, it is a BIGINT at once. A cast of 0 would keep the plan from running in parallel.
    fence = " OFFSET '0'"
    narrows_steps = True
    regex_syntax = scalars.POSTGRES_REGEX
    time_formats = scalars.POSTGRES_TIMES
    type_names: ClassVar = Dialect.type_names | {
        Type.TEXT: "TEXT",
        Type.BYTES: "BYTEA",
        Type.OTHER: "TEXT",
    }
    templates: ClassVar = Dialect.templates | {
        **aggregates.POSTGRES,
        "row_digest": "md5(CAST(ROW({all}) AS TEXT))",
        **scalars.POSTGRES,
        "array_item": "({0})[{1} + 1]",
        "bytes_as_text": (
            "(SELECT CASE WHEN {0} IS NOT NULL THEN coalesce(string_agg("
            "CASE WHEN byte BETWEEN 32 AND 126 AND byte NOT IN (34, 39, 92) THEN chr(byte) "
            r"ELSE E'\\x' || upper(lpad(to_hex(byte), 2, '0')) END, '' ORDER BY i), '') END "
            "FROM generate_series(0, length({0}) - 1) AS i, get_byte({0}, i) AS byte)"
        ),
        "element": "(ARRAY[{list}])[{0} + 1]",
        "float_array": "CAST(ARRAY[{all}] AS DOUBLE PRECISION[])",
        "float_as_text": (
            "replace(regexp_replace(CASE WHEN abs({0}) >= 1e15 AND abs({0}) < 1e16 "
            "THEN CAST(CAST(CAST({0} AS TEXT) AS NUMERIC) AS TEXT) ELSE CAST({0} AS TEXT) END, "
            r"'^-?[0-9]+$', E'\\&.0'), 'Infinity', 'inf')"
        ),
        "integer_array": "CAST(ARRAY[{all}] AS INTEGER[])",
        "is_null_or_nan": "coalesce({0} = 'NaN'::float8, TRUE)",
        "md5_prefix": "CAST(CAST('x' || md5(convert_to({0}, 'UTF8')) AS BIT(32)) AS BIGINT)",
        "microseconds": (
            "CAST(nullif(nullif(extract(epoch FROM {0}), 'Infinity'), '-Infinity') * 1000000 "
            "AS BIGINT)"
        ),
        "places_by_size": (
            "ARRAY(SELECT place - 1 FROM unnest({0}) WITH ORDINALITY AS items(size, place) "
            "WHERE size > 0 OR size < 0 AND NOT {1} ORDER BY size DESC, place)"
        ),
        "quotient": "({0} / {1})",
        # A key may be narrower, and a shift by its whole width would do nothing.
        "shift_32": "(CAST({0} AS BIGINT) >> 32)",
        "three_decimals": (
            "regexp_replace(CAST(trim_scale(round(CAST(CAST({0} AS TEXT) AS NUMERIC), 3)) "
            r"AS TEXT), '^(-?)0[.]', E'\\1.')"
        ),
        "trimmed_lower_case": 'lower(trim({0}) COLLATE "C")',
        "xor": "({0} # {1})",
    }

    def quote(self, name: str) -> str:
        if len(name.encode()) > MAX_NAME_BYTES:
            raise ValueError(
                f"The name {name!r} has {len(name.encode())} bytes, and PostgreSQL would cut it "
                f"to {MAX_NAME_BYTES}. Use a shorter one."
            )
        return super().quote(name)

    def text(self, value: str) -> str:
        if "\0" in value:
            raise ValueError(
                f"The text {value!r} holds a NUL character, which PostgreSQL cannot. Remove it."
            )
        # Only an E string means the same under either `standard_conforming_strings`.
        return "E" * ("\\" in value) + super().text(value.replace("\\", "\\\\"))

    def number(self, value: float) -> str:
        return f"'{value!r}'::float8"

    def binary(self, value: bytes) -> str:
        return f"decode('{value.hex()}', 'hex')"

    def call(self, call: Call, args: Sequence[str]) -> str:
        if spell := floats.guarded(call):
            return spell(*args)
        match call:
            case Call(op="index_in"):
                return self._index_in(call, args[0])
            case Call(op="element", type=Type.INTEGER) if all(
                item.value is not None for item in call.parameter
            ):
                return f"{trees.array((c.value for c in call.parameter), 'int8')}[{args[0]} + 1]"
            case Call(op="cast", type=Type.TEXT, args=[Expr(type=Type.FLOAT | Type.BYTES)]):
                return self.apply(f"{call.args[0].type.value}_as_text", args, call.type)
            case Call(op="bin"):
                return trees.bin_of(call.parameter, args[0])
            case _ if call.op in _WALKS:
                return _WALKS[call.op](call.parameter, *args)
            case _ if call.op in _COMPARING:
                args = [self.comparable(arg, call.args[0].type) for arg in args]
        return super().call(call, args)

    def apply(
        self, op: str, args: Sequence[str], type_: Type, constants: Sequence[Constant] = ()
    ) -> str:
        if type_ is Type.BYTES and op in ("min", "max"):  # the server has these from version 18
            return f"decode({op}(encode({args[0]}, 'hex') COLLATE \"C\"), 'hex')"
        return super().apply(op, args, type_, constants)

    def _index_in(self, call: Call, value: str) -> str:
        if call.args[0].type is Type.INTEGER and _are_many_integers(call.parameter):
            value = self.cast(value, Type.TEXT)
        elif call.args[0].type is not Type.TEXT:
            levels = enumerate(map(self.constant, call.parameter))
            branches = " ".join(f"WHEN {level} THEN {place}" for place, level in levels)
            return self.cast(f"CASE {value} {branches} END", call.type)
        # A binary search. A level with a NUL, learnt on another engine, cannot occur here.
        places = {c.value: i for i, c in enumerate(call.parameter) if "\0" not in str(c.value)}
        lookup = self.text(json.dumps(places, ensure_ascii=False))
        return self.cast(f"{lookup}::jsonb ->> {value}", call.type)

    def repeated(self, expr: Expr) -> Sequence[Expr]:
        match expr:
            case Call(op="cast", type=Type.TEXT, args=[Expr(type=Type.FLOAT | Type.BYTES)]):
                return expr.children
            case Call() if expr.op in _WALKS or floats.guarded(expr):
                return expr.children
        return super().repeated(expr)

    def comparable(self, sql: str, type_: Type) -> str:
        return f'({sql}) COLLATE "C"' if type_ in (Type.TEXT, Type.OTHER) else sql

    def step(self, number: int, name: str, select: str) -> str:
        return f"{name} AS {'MATERIALIZED ' * (number % _LONGEST_CHAIN == 0)}({select})"

    def table(self, scan: Scan, read: Collection[Expr], in_order: bool) -> str:
        table = scan.sql
        if in_order and not table.startswith("("):
            # The one kind of scan that is never parallel, never uses an index, and never joins
            # another session's scan midway.
            return f"(SELECT * FROM {table} TABLESAMPLE SYSTEM (100))"
        if any(isinstance(expr, WholeRow) for expr in read):
            # This runs in the user's session, where JIT is on by default. It would compile a
            # forest for minutes, and could not be cancelled.
            for _ in range(_UNSEEN_LIMITS - 1):
                table = f"(SELECT * FROM {table} LIMIT (SELECT NULL::int)) AS t"
            note = "/* These limits keep every row. They lower the planned cost, to avoid JIT. */"
            return f"{note}\n(SELECT * FROM {table} LIMIT (SELECT NULL::int))"
        return table

    def field(self, field: Field) -> str:
        # A column's own collation may take different text as equal, or clash with another's.
        is_cast_text = field.needs_cast and self.type_names[field.type] == "TEXT"
        return super().field(field) + ' COLLATE "default"' * is_cast_text

    def any_field(self, field: Field) -> str:
        if field.type is not Type.FLOAT:
            return self.field(field)
        # No cast takes both numbers and booleans. Their text is exact, if read as it was stored.
        name = self.quote(field.name)
        return (
            f"CASE pg_typeof({name}) WHEN 'boolean'::regtype THEN {name}::text::boolean::int "
            f"WHEN 'real'::regtype THEN {name}::text::real ELSE {name}::text::float8 END"
        )

    def join_test(self, left: str, right: str, type_: Type, nulls_match: bool) -> str:
        if not nulls_match:
            return f"{left} = {right}"
        # IS NOT DISTINCT FROM cannot be hashed: it takes quadratic time, and fails in a full join.
        blank = _STAND_INS.get(type_, "'0'")
        return (
            f"coalesce({left}, {blank}) = coalesce({right}, {blank}) "
            f"AND ({left} IS NULL) = ({right} IS NULL)"
        )

    def spread_row(self, column: str) -> str:
        return f"({column}).*"

    def score_outputs(self, score: Score) -> Sequence[Expr]:
        if isinstance(score.scorer, Walkable) and not trees.suits_case(score.scorer.tree_table):
            return score.scorer.walked_expressions(score.inputs)
        return super().score_outputs(score)


def _are_many_integers(constants: Sequence[Constant]) -> bool:
    """Fewer are quicker to try in turn than to look up as text."""
    return len(constants) >= 100 and constants[0].type is Type.INTEGER
