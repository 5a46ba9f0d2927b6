"""Decide each column's type from the kinds of its cells."""

from collections.abc import Collection

from oml.engines.files.cells import DATES, MISSING, NUMBERS, YES_NO, Column, of_kind
from oml.engines.files.dates import DateColumn
from oml.engines.files.numbers import number_sql, proven_marks
from oml.engines.files.options import option
from oml.engines.files.staging import literal

_ODD_SHARE = 0.05
_MANY_VALUES = 20


def column_sql(
    columns: list[Column],
    as_text: Collection[int],
    not_text: Collection[int],
    usual_mark: str | None,
    one_locale: bool,
) -> list[str]:
    """SQL for each column's typed values.

    In the columns `not_text`, NA is missing even with no other value beside it.
    `usual_mark` is the decimal mark that the file's format suggests. With `one_locale`, a mark
    that is proven in some columns counts for the others.
    """
    free = [column for column in columns if column.index not in as_text]
    numbers = {c.index: c for c in free if _holds_only(c, NUMBERS, "number")}
    dates = {c.index: found for c in free if (found := _as_dates(c))}

    marks = {m for c in numbers.values() if not c.counts["code"] for m in proven_marks(c)}
    if one_locale and marks:
        usual_mark = marks.pop() if len(marks) == 1 else None
    orders = {found.proven_order for found in dates.values()} - {None}
    usual_order = orders.pop() if len(orders) == 1 else None

    def sql(column: Column) -> str:
        if column.index in as_text:
            return column.text(missing=["null"])
        if column.index in numbers:
            return number_sql(column, usual_mark)
        if column.index in dates:
            return dates[column.index].sql(usual_order)
        if column.index in not_text and not _n_values(column):
            return column.text(MISSING)
        return _words_sql(column)

    return [sql(column) for column in columns]


def _n_values(column: Column) -> int:
    return column.counts.total() - column.count(MISSING)


def _holds_only(column: Column, kinds: Collection[str], noun: str) -> bool:
    """Whether all values are of these kinds. A few exceptions are taken for mistakes."""
    n_good = column.count(kinds)
    n_odd = _n_values(column) - n_good
    if not n_good or not n_odd:
        return n_good > 0
    if column.counts["code"] > n_odd:
        return False
    odd = f"NOT {of_kind({*kinds, *MISSING})}"
    if _are_few(n_odd, n_good) or _are_placeholders(column, n_good, odd, kinds):
        example, row = column.select("arg_min(text, first_row), min(first_row)", odd)
        advice = ["Correct the cell", f"read it as missing with {option('missing', example[:200])}"]
        if row == 0:
            advice.append(f"use {option('header_row')} if this row has the column names")
        problem = f"is not a {noun}, unlike {n_good:,} of the column's {n_good + n_odd:,} values"
        raise column.refusal(odd, problem, *advice)
    return False


def _are_few(n_odd: int, n_good: int) -> bool:
    return n_odd <= _ODD_SHARE * (n_odd + n_good) or (n_odd == 1 and n_good > 2)


def _are_placeholders(column: Column, n_good: int, odd: str, kinds: Collection[str]) -> bool:
    """Whether a word or two, such as 'unknown', stand among many different figures."""
    if n_good <= _MANY_VALUES:
        return False
    n_words, n_figures = column.select(f"count_if({odd}), count_if({of_kind(kinds)})")
    return n_words <= 3 and n_figures > _MANY_VALUES


def _as_dates(column: Column) -> DateColumn | None:
    if not _holds_only(column, DATES, "date"):
        return None
    dates = DateColumn.of(column)
    if not dates.n_invalid:
        return dates
    order = column.options.date_order if column.counts["unordered_date"] else None
    # Codes such as 12-34-56 look like dates too, but most of them are none.
    if order or not column.counts["unordered_date"] or 2 * dates.n_invalid <= _n_values(column):
        problem = "is not a valid date" + (f" in the order {order!r}" if order else "")
        advice = f"read it as missing with {option('missing')}"
        raise column.refusal(dates.invalid, problem, "Correct the cell", advice)
    return None


def _words_sql(column: Column) -> str:
    n_values = _n_values(column)
    if n_values and column.counts["boolean"] == n_values:
        return f"CAST({column.text()} AS BOOLEAN)"
    labels = column.detail(["yes_no"])
    text = column.text(MISSING if n_values and labels.total() == n_values else ["null"])
    if 2 * labels.total() <= n_values:
        return text
    # Every yes and no takes the column's commonest wording and letter case.
    styles = (str.capitalize, str.upper, str.lower)
    pairs = [(style(yes), style(no)) for yes, no in YES_NO for style in styles]
    usual = max(pairs, key=lambda pair: labels[pair[0]] + labels[pair[1]])
    meaning = {word: usual[i] for pair in YES_NO for i, word in enumerate(pair)}
    cases = " ".join(
        f"WHEN {literal(label)} THEN {literal(meaning[label.casefold()])}"
        for label in labels
        if label not in usual
    )
    return f"CASE {text} {cases} ELSE {text} END" if cases else text
