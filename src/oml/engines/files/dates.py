"""Read a column of dates or timestamps."""

from dataclasses import dataclass

from oml.engines.files.cells import CLOCK, DATES, MONTH, ZONE, Column, narrow_sql, of_kind
from oml.engines.files.options import DATE_ORDERS, option
from oml.engines.files.staging import literal

_CLOCK_FORMATS = ["%H:%M:%S", "%H:%M", "%H:%M:%S.%n", "%I:%M:%S%p", "%I:%M%p", "%I:%M:%S.%n%p"]


@dataclass(frozen=True)
class DateColumn:
    """A column of cells that look like dates, and the orders that read the most of them."""

    column: Column
    orders: tuple[str, ...]
    n_invalid: int

    @classmethod
    def of(cls, column: Column) -> "DateColumn":
        orders: tuple[str, ...] = DATE_ORDERS
        if not column.counts["unordered_date"] or column.options.date_order:
            orders = (column.options.date_order or "dmy",)
        cells = (
            f"SELECT {column.text()} AS text, count(*) AS n FROM {column.stage.table} GROUP BY 1"
        )
        sums = (f"sum(if({_parse(column, 'figure', o)} IS NULL, n, 0))" for o in orders)
        (failures,) = column.stage.query(
            f"SELECT {', '.join(sums)} FROM "
            f"(SELECT n, {narrow_sql('text')} AS figure FROM ({cells}) WHERE text IS NOT NULL)"
        )
        best = tuple(o for o, n in zip(orders, failures, strict=True) if n == min(failures))
        return cls(column, best, min(failures))

    @property
    def proven_order(self) -> str | None:
        is_proof = len(self.orders) == 1 and self.column.counts["unordered_date"]
        return self.orders[0] if is_proof else None

    @property
    def invalid(self) -> str:
        """A condition for the cells that look like dates and are none."""
        return f"{of_kind(DATES)} AND {_parse(self.column, 'figure', self.orders[0])} IS NULL"

    def sql(self, usual_order: str | None) -> str:
        """SQL for the values. `usual_order` is the one that the file's other columns prove."""
        column, order = self.column, self.orders[0]
        if usual_order in self.orders:
            order = usual_order
        elif len(self.orders) > 1:
            first, *others = (_parse(column, "figure", order) for order in self.orders)
            differs = " OR ".join(f"{first} <> {other}" for other in others)
            where = f"kind = 'unordered_date' AND ({differs})"
            if column.select("count(*)", where)[0]:
                choices = " or ".join(option("date_order", order) for order in self.orders)
                advice = f"Give the order of day, month and year: {choices}"
                raise column.refusal(where, "can be more than one date", advice)
        return _parse(column, narrow_sql(column.text()), order)


def _parse(column: Column, text: str, order: str) -> str:
    """SQL for a cell's value, which is NULL if there is no such date or time."""
    parts = column.detail(DATES)
    type_ = "TIMESTAMPTZ" if parts["zone"] else "TIMESTAMP" if parts["time"] else "DATE"
    if column.count(DATES) == column.counts["iso_date"]:
        return f"TRY_CAST({text} AS {type_})"
    if type_ == "DATE":
        return _day(text, order)
    time = literal(f"(?:T|,? +)({CLOCK}) ?({ZONE})?$")
    day = _day(f"regexp_replace({text}, {time}, '')", order)
    clock = f"upper(translate(regexp_extract({text}, {time}, 1), ', ', '.'))"
    clock = f"try_strptime(coalesce(nullif({clock}, ''), '0:00'), {_CLOCK_FORMATS})"
    moment = f"{day} + CAST({clock} AS TIME)"
    if type_ == "TIMESTAMP":
        return moment
    offset = f"regexp_extract(regexp_extract({text}, {time}, 2), '[-+].*')"
    return f"TRY_CAST(CAST({moment} AS VARCHAR) || {offset} AS TIMESTAMPTZ)"


def _day(text: str, order: str) -> str:
    spaced = f"regexp_replace({text}, {literal(f'({MONTH})')}, ' \\1 ')"
    fields = f"trim(regexp_replace({spaced}, '[^0-9A-Za-z]+', ' ', 'g'))"
    short = [" ".join(f"%{part}" for part in order)]
    short += [layout + " %y" for layout in ("%d %b", "%d %B", "%b %d", "%B %d")]
    long = [layout.replace("%y", "%Y") for layout in short if not layout.startswith("%y")]
    # Two-digit years run from 1950 to 2049, as in Oracle's RR format; %y turns at 1969.
    early = f"try_strptime({fields}, {short})"
    early = f"list_transform([{early}], lambda d: if(year(d) < 2050, d, d - INTERVAL 100 YEAR))[1]"
    return f"""CAST(CASE
        WHEN regexp_matches({text}, '^[0-9]{{4}}') THEN try_strptime({fields}, '%Y %m %d')
        WHEN regexp_matches({text}, '^[0-9.]+[.][0-9]{{4}}$') AND {order != "mdy"}
            THEN try_strptime({text}, '%d.%m.%Y')
        WHEN regexp_matches({text}, '[0-9]{{4}}$') THEN try_strptime({fields}, {long})
        ELSE {early} END AS DATE)"""
