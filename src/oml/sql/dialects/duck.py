import math
from collections.abc import Sequence
from typing import Any, ClassVar

from oml.sql.dialects import aggregates, duck_lookups, duck_trees, scalars
from oml.sql.dialects.base import Dialect
from oml.sql.expressions import Call, Constant, Expr, Score
from oml.sql.tree_table import Walkable
from oml.sql.types import Type

# So few are quicker to try in turn than to look up.
_FEW_VALUES = 2
# With more values, IN becomes a join, which loses the order of the rows.
_MOST_FOR_IN = 4
# With more, a join and a sort take less time than a lookup that keeps the order.
_MOST_WITHOUT_JOIN = {Type.TEXT: 1000, Type.INTEGER: 1000}
_MOST_OTHERS_WITHOUT_JOIN = 400


class DuckDB(Dialect):
    # Planning a step takes as long as reading some thousand rows.
    reads_in_place = True
    streams_sums = True
    stacks_in_order = True
    regex_syntax = scalars.DUCKDB_REGEX
    time_formats = scalars.DUCKDB_TIMES
    type_names: ClassVar = Dialect.type_names | {Type.FLOAT: "DOUBLE", Type.BYTES: "BLOB"}
    templates: ClassVar = Dialect.templates | {
        **aggregates.DUCKDB,
        **scalars.DUCKDB,
        "array_item": "({0})[{1} + 1]",
        "integer_array": "CAST([{all}] AS BIGINT[])",
        "md5_prefix": "CAST('0x' || substr(md5({0}), 1, 8) AS BIGINT)",
        "microseconds": "epoch_us({0})",
        "quotient": "({0} // {1})",
        "three_decimals": (
            r"regexp_replace(regexp_replace(CAST(CAST({0} AS DECIMAL(38, 3)) AS VARCHAR), "
            r"'\.?0+$', ''), '^(-?)0\.', '\1.')"
        ),
        "without_collation": '(CAST({0} AS VARCHAR) COLLATE "binary")',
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

    def constant(self, constant: Constant) -> str:
        if constant.type is Type.TIMESTAMP and getattr(constant.value, "nanosecond", None):
            return f"CAST({self.text(str(constant.value))} AS TIMESTAMP_NS)"
        return super().constant(constant)

    def binary(self, value: bytes) -> str:
        return f"unhex('{value.hex()}')"

    def call(self, call: Call, args: Sequence[str]) -> str:
        constants = call.parameter
        match call.op:
            case "in" | "in_plain" if self.is_join(call):
                values = self._list(call.args[0].type, _values(call))
                return f"({args[0]} IN (SELECT unnest({values})))"
            case "recoded_plain":
                old, new = map(self._list, (call.args[0].type, call.type), call.parameter)
                pairs = f"SELECT unnest({old}) AS oml_old, unnest({new}) AS oml_new"
                return f"(SELECT min(oml_new) FROM ({pairs}) WHERE oml_old = {args[0]})"
            case "in_plain":
                return duck_lookups.in_bitmap(call.parameter, args[0])
            case "in" if len(constants) > _MOST_FOR_IN:
                return duck_lookups.is_in(constants, args[0], self.constant)
            case "index_in" if len(constants) <= _FEW_VALUES:
                tests = (f"WHEN {self.constant(v)} THEN {i}" for i, v in enumerate(constants))
                return self.cast(f"CASE {args[0]} {' '.join(tests)} END", Type.INTEGER)
            case "index_in":
                return duck_lookups.index_in(constants, args[0], self.constant)
            case "code_in" if len(constants) > _FEW_VALUES:
                # On whole numbers, the check for overflow would take half as long again.
                place = f"list_position({duck_lookups.listed(constants, self.constant)}, {args[0]})"
                return f"({self.cast(place, Type.FLOAT)} - 1)"
            case "element":
                return f"{duck_lookups.listed(constants, self.constant)}[{args[0]} + 1]"
            case "bin":
                return duck_trees.bin_of(call.parameter, args[0])
            case "sums_by_class":
                return duck_trees.sums_by_class(call.parameter, args[0])
        return super().call(call, args)

    def is_join(self, call: Call) -> bool:
        if call.op not in ("in", "in_plain"):
            return call.op == "recoded_plain"
        type_, values = call.args[0].type, _values(call)
        if type_ is Type.INTEGER and duck_lookups.suit_bitmap(values):
            return False
        most = _MOST_WITHOUT_JOIN.get(type_, _MOST_OTHERS_WITHOUT_JOIN)
        return call.op == "in_plain" or len(values) > most

    def _list(self, type_: Type, values: Sequence[Any]) -> str:
        """Read from one text where it can be: a literal for each value is slow to plan."""
        if type_.is_number:
            is_wide = type_ is Type.INTEGER and not -(2**63) <= min(values) <= max(values) < 2**63
            return f"CAST('{list(values)}' AS {'HUGEINT' if is_wide else self.type_names[type_]}[])"
        if type_ is Type.TEXT and (joined := "\x1f".join(values)).count("\x1f") < len(values):
            return f"string_split({self.text(joined)}, chr(31))"
        return f"[{', '.join(self.constant(Constant(type_, value)) for value in values)}]"

    def has_code(self, value: str, codes: Sequence[int]) -> str:
        if len(codes) <= _MOST_FOR_IN:
            return super().has_code(value, codes)
        return f"list_position({list(map(int, codes))}, {value}) > 0"

    def repeated(self, expr: Expr) -> Sequence[Expr]:
        match expr:
            case Call(op="in" | "in_plain") if len(expr.parameter) > _MOST_FOR_IN:
                return expr.children
            case Call(op="index_in") if duck_lookups.is_long(expr.parameter):
                return expr.children
            case Call(op="bin" | "sums_by_class"):
                return expr.children
        return super().repeated(expr)

    def score_outputs(self, score: Score) -> Sequence[Expr]:
        scorer = score.scorer
        if isinstance(scorer, Walkable) and not duck_trees.suits_case(scorer.tree_table):
            return scorer.walked_expressions(score.inputs)
        return super().score_outputs(score)

    def kernel_name(self, score: Score) -> str:
        n_texts = sum(value.type is Type.TEXT for value in score.inputs)
        return f"oml_score_{n_texts}_{len(score.inputs)}_{score.scorer.n_outputs}"

    def kernel_call(self, score: Score, inputs: Sequence[str]) -> str:
        # One struct costs a fraction of as many arguments. Its first field names the scorer.
        fields = [self.number(float(id(score.scorer))), *inputs]
        struct = ", ".join(f"i{i} := {field}" for i, field in enumerate(fields))
        return f"{self.kernel_name(score)}(struct_pack({struct}))"


def _values(call: Call) -> Sequence[Any]:
    return call.parameter if call.op == "in_plain" else [each.value for each in call.parameter]
