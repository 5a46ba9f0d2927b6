"""Read a column of numbers."""

from oml.engines.files.cells import NUMBERS, UNIT, Column, narrow_sql, of_kind
from oml.engines.files.options import listed, option
from oml.engines.files.staging import literal

_PROOF = {"point": ".", "comma": ","}
_OPEN = ("point_or_thousands", "comma_or_thousands")
_DIGITS = r"[.,]?\d([\d., ']*\d)?([eE][-+]?\d+)?|(?i:inf)"


def proven_marks(column: Column) -> set[str]:
    """The decimal marks of the cells that can be read in only one way."""
    return {mark for kind, mark in _PROOF.items() if column.counts[kind]}


def number_sql(column: Column, usual_mark: str | None) -> str:
    """SQL for the column's values. `usual_mark` is the decimal mark of the rest of the file."""
    if column.counts["code"]:
        return column.text()
    mark = _decimal_mark(column, usual_mark)
    text = column.text()
    if column.decorated:
        figure = narrow_sql(text)
        sign = f"if(regexp_matches({figure}, '^[^0-9]*[-(]|-$'), '-', '')"
        digits = f"regexp_extract({figure}, {literal(_DIGITS)})"
        text = f"{sign} || translate({digits}, ' ''', '')"
    if mark == ",":
        text = f"replace(replace({text}, '.', ''), ',', '.')"
    elif column.has_commas:
        text = f"replace({text}, ',', '')"

    if _is_percentage(column):
        # Moving the point in the text gives 0.07 for 7%, where dividing may not.
        return f"coalesce(TRY_CAST({text} || 'e-2' AS DOUBLE), CAST({text} AS DOUBLE) / 100)"
    whole = not column.counts["infinity"] and mark not in column.fractions
    if not column.counts["long"]:
        return f"CAST({text} AS {'BIGINT' if whole else 'DOUBLE'})"
    if whole:
        (fits,) = column.select("bool_and(TRY_CAST(figure AS BIGINT) IS NOT NULL)", "kind = 'long'")
        return f"CAST({text} AS BIGINT)" if fits else column.text()
    rounded = f"kind = 'long' AND coalesce(abs(TRY_CAST(figure AS HUGEINT)) > {2**53}, true)"
    if column.select("count(*)", rounded)[0]:
        problem = "would be rounded, since other cells have fractions or exponents"
        raise column.refusal(rounded, problem, "Correct the cells")
    return f"CAST({text} AS DOUBLE)"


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
