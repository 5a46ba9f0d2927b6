"""Read a column of numbers."""

from oml.engines.files.cells import LONG, MISSING, NUMBERS, UNIT, Column, narrow_sql, of_kind
from oml.engines.files.options import listed, option
from oml.engines.files.staging import literal

_PROOF = {"point": ".", "comma": ","}
_OPEN = ("point_or_thousands", "comma_or_thousands")
_DIGITS = r"[.,]?\d([\d., ']*\d)?([eE][-+]?\d+)?|(?i:inf)"


def proven_marks(column: Column) -> set[str]:
    """The decimal marks of the cells that can be read in only one way."""
    return {mark for kind, mark in _PROOF.items() if column.counts[kind]}


def is_plain(column: Column) -> bool:
    """Whether a cast reads each cell rightly, whatever the other columns hold."""
    others = column.counts.keys() - (NUMBERS - {"code"}) - MISSING
    is_open = column.count(_OPEN) and not column.counts["point"]
    is_ornate = column.untidy or column.decorated or column.has_commas or column.has_long
    return not (others or is_open or is_ornate)


def number_sql(column: Column, usual_mark: str | None) -> str:
    """SQL for the column's values. `usual_mark` is the decimal mark of the rest of the file."""
    if column.counts["code"] or column.count(NUMBERS) == column.counts["infinity"]:
        return column.text()
    mark = _decimal_mark(column, usual_mark)
    text = _plain(column, column.text(), mark)
    if column.is_staged_as_numbers:
        text = f"nullif(c{column.index}, 'nan')"
    if _is_percentage(column):
        # Moving the point in the text gives 0.07 for 7%, where dividing may not.
        return f"coalesce(TRY_CAST({text} || 'e-2' AS DOUBLE), CAST({text} AS DOUBLE) / 100)"
    whole = not column.counts["infinity"] and mark not in column.fractions
    if column.has_long:
        value = f"TRY_CAST({_plain(column, 'figure', mark)} AS BIGINT)"
        fits = f"{value} IS NOT NULL" if whole else f"{value} BETWEEN {-(2**53)} AND {2**53}"
        lost = (
            f"{of_kind(NUMBERS)} AND regexp_matches(figure, {literal(LONG)}) "
            f"AND ({fits}) IS NOT TRUE"
        )
        if column.select("count(*)", lost)[0]:
            if whole:
                return column.text()
            problem = "would be rounded, since the column has fractions or exponents"
            raise column.refusal(lost, problem, "Correct the cells")
    return f"CAST({text} AS {'BIGINT' if whole else 'DOUBLE'})"


def _plain(column: Column, text: str, mark: str) -> str:
    """SQL for a number as DuckDB spells it."""
    if column.decorated:
        figure = narrow_sql(text)
        sign = f"if(regexp_matches({figure}, '^[^0-9]*[-(]|-$'), '-', '')"
        digits = f"regexp_extract({figure}, {literal(_DIGITS)})"
        text = f"{sign} || translate({digits}, ' ''', '')"
    if mark == ",":
        return f"replace(replace({text}, '.', ''), ',', '.')"
    return f"replace({text}, ',', '')" if column.has_commas else text


def _decimal_mark(column: Column, usual_mark: str | None) -> str:
    marks, given = proven_marks(column), column.options.decimal
    if len(marks) > 1:
        rarer = min(_PROOF, key=column.counts.__getitem__)
        problem = f"has a decimal {rarer}, unlike other cells"
        raise column.refusal(of_kind([rarer]), problem, "Correct the cell")
    if not column.count(_OPEN):
        return min(marks, default=".")
    if given and marks - {given}:
        problem = f"does not have the decimal mark {given!r}"
        raise column.refusal(of_kind(_PROOF), problem, "Correct the cell")
    if mark := given or min(marks, default=usual_mark):
        return mark
    advice = f"Give the decimal mark: {option('decimal', '.')} or {option('decimal', ',')}"
    raise column.refusal(of_kind(_OPEN), "can be a fraction or a number of thousands", advice)


def _is_percentage(column: Column) -> bool:
    """Whether the unit is %. Any other unit is dropped, so there must be only one."""
    units = column.detail(NUMBERS - {"infinity"})
    if "%" not in units:
        del units[""]
    if len(units) > 1:
        rarest = literal(min(sorted(units), key=units.__getitem__))
        where = f"{of_kind(NUMBERS)} AND regexp_extract(figure, {literal(UNIT)}) = {rarest}"
        problem = f"is in a column that mixes the units {listed(sorted(units))}"
        raise column.refusal(where, problem, "Convert them to one")
    return "%" in units
