"""A frame's operations that choose rows by their values, or change each column in turn."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Self

from oml.core import converting, rowsets
from oml.core.names import Names, as_names, unknown_column
from oml.core.series import Series, is_of, sort_keys
from oml.core.values import NOT_GIVEN, as_constant, as_constants, is_collection, whole_number
from oml.core.vector import Vector
from oml.sql import functions as fn
from oml.sql import lookups
from oml.sql.expressions import Expr
from oml.sql.types import LARGEST_EXACT_FLOAT, Type


class FrameCleaning(Vector):
    def _known(self, names: Iterable[str]) -> set[str]:
        for name in set(names).difference(self._names):
            raise unknown_column(name, self._names)
        return set(names)

    def _each(self, change: Callable[[Any], Series], names: Iterable[str] | None = None) -> Self:
        """Apply `change` to each column, or to those named, as a series."""
        chosen = self._known(self._names if names is None else names)
        columns = [
            change(Series._over(self, name, column))._expr if name in chosen else column
            for name, column in self._items
        ]
        return self._with_query(self._rows.select(columns))

    def _subset(self, subset: Names) -> Sequence[Expr]:
        columns = self._columns if subset is None else self._columns_named(subset)
        if not columns:
            raise ValueError("There is no column to look at.")
        return columns

    def select_types(self, include: Any = None, exclude: Any = None) -> Self:
        """The columns of some series classes: `df.select_types([oml.Float, oml.Integer])`."""
        wanted, unwanted = ([] if x is None else as_names(x) for x in (include, exclude))
        if not (wanted or unwanted) or set(wanted) & set(unwanted):
            raise ValueError("Give series classes as include or exclude, and none as both.")
        kept = [
            (name, column)
            for name, column in self._items
            if not is_of(column, unwanted) and (not wanted or is_of(column, wanted))
        ]
        return self._make(self._engine, self._rows, (n for n, _ in kept), (c for _, c in kept))

    def drop_duplicates(self, subset: Names = None, keep: str | bool | None = None) -> Self:
        """One row for each distinct one, in order of first occurrence.

        With `subset`, each other column takes its minimum in the group, as in OML4Py. For whole
        rows, as in pandas, give `keep` as 'first', 'last' or False.
        """
        keys = self._subset(subset)
        if keep is None or (keep == "first" and subset is None):
            return self._with_query(rowsets.distinct(self._query, keys))
        return self._with_rows(rowsets.one_of_each(self._rows, keys, keep))

    def dropna(self, how: str = "any", thresh: int | None = None, subset: Names = None) -> Self:
        """Drop rows in which 'any' or 'all' values are missing; or, unlike pandas, `thresh` are."""
        if how not in ("any", "all"):
            raise ValueError(f"how must be 'any' or 'all'; got {how!r}.")
        present = [fn.not_null(column) for column in self._subset(subset)]
        if thresh is None:
            return self._with_rows(self._rows.where((fn.or_, fn.and_)[how == "any"](*present)))
        if how != "any":
            raise ValueError("Give how or thresh, not both.")
        most_dropped = len(present) - whole_number("thresh", thresh)
        return self._with_rows(self._rows.where(fn.compare(fn.add(0, *present), ">", most_dropped)))

    def replace(
        self, old: Any, new: Any = NOT_GIVEN, default: Any = None, columns: Names = None
    ) -> Self:
        """Swap whole values, in all columns or in those named. See `String.replace`.

        >>> customers.replace(["M", None], ["MARRIED", "UNKNOWN"], columns=["STATUS"])
        """
        if isinstance(old, Mapping) and any(isinstance(v, Mapping) for v in old.values()):
            if new is not NOT_GIVEN or columns is not None:
                raise TypeError("A dict of dicts already gives the columns and the new values.")
            return self._each(lambda s: Series.replace(s, old[s.name], default=default), old)
        names = None if columns is None else as_names(columns)
        changed = self._each(lambda s: Series.replace(s, old, new, default), names)
        if names is None and default is None:
            self._check_digits_kept(changed)
        return changed

    def fillna(self, value: Any) -> Self:
        """Fill by a dict of columns, or with one value in each column that is of its kind."""
        if isinstance(value, Mapping):
            fills = {name: self._own(fill) for name, fill in value.items()}
            return self._each(lambda s: s.fillna(fills[s.name]), fills)
        if is_collection(value) and hasattr(value, "to_dict"):  # as df.mean() gives
            return self.fillna(value.to_dict())
        constant = as_constant(value, Type.OTHER)
        names = [name for name, column in self._items if _suits(constant, column.type)]
        if not names:
            raise TypeError(f"No column holds values like {value!r}. Give a dict of columns.")
        filled = self._each(lambda s: s.fillna(value), names)
        self._check_digits_kept(filled)
        return filled

    def _check_digits_kept(self, changed: Vector) -> None:
        """For a change to all columns, which may reach identifiers that the user forgot."""
        widened = [
            (name, column)
            for (name, column), new in zip(self._items, changed._columns, strict=True)
            if column.type is Type.INTEGER and new.type is Type.FLOAT
        ]
        sizes = [fn.aggregate("max", fn.absolute(fn.cast(c, Type.FLOAT))) for _, c in widened]
        largest = self._engine.aggregate(self._rows, sizes) if sizes else []
        for (name, _), size in zip(widened, largest, strict=True):
            if size is not None and size >= LARGEST_EXACT_FLOAT:
                raise ValueError(
                    f"A fraction would turn {name!r} into floats, which would round its large "
                    "whole numbers. Name the columns to change."
                )

    def _own(self, value: Any) -> Any:
        """A series is checked to have a value for each row here."""
        return (
            Series._over(self, *self._aligned(value, "The fill")[0])
            if isinstance(value, Series)
            else value
        )

    def isin(self, values: Any) -> Self:
        """Whether each value is in a list, or in its column's list in a dict."""
        if isinstance(values, Mapping):
            self._known(values)
            return self._each(lambda s: s.isin(values.get(s.name, [])))
        if not is_collection(values):
            raise TypeError(f"isin needs a list or a dict, not {type(values).__name__}.")
        values = list(values)
        pairs = list(zip(values, as_constants(values, Type.OTHER), strict=True))
        suited = {
            type_: [v for v, c in pairs if lookups.is_missing(c) or _suits(c, type_)]
            for type_ in {column.type for column in self._columns}
        }
        return self._each(lambda s: s.isin(suited[s._expr.type]))

    def isnull(self) -> Self:
        return self._each(Series.isnull)

    def notnull(self) -> Self:
        return self._each(Series.notnull)

    isna, notna = isnull, notnull

    def astype(self, dtype: Any, errors: str = "raise") -> Self:
        """Convert all columns, or each as a dict says. See `String.astype`."""
        types = dtype if isinstance(dtype, Mapping) else dict.fromkeys(self._names, dtype)
        wanted = {name: converting.type_named(types[name]) for name in self._known(types)}
        each = [wanted.get(name, column.type) for name, column in self._items]
        return self._with_query(self._rows.select(converting.converted(self, each, errors)))

    @property
    def _number_names(self) -> list[str]:
        return [name for name, column in self._items if column.type.is_number]

    def round(self, decimals: int | Mapping[str, int] = 0) -> Self:
        """Round all numbers, or the columns in a dict, half away from zero."""
        if not isinstance(decimals, Mapping):
            decimals = dict.fromkeys(self._number_names, whole_number("decimals", decimals))
        places, known = decimals, self._known(decimals)
        return self._each(lambda s: s.round(places[s.name]), known.intersection(self._number_names))

    def abs(self) -> Self:
        """Columns that are not numbers pass through."""
        return self._each(abs, self._number_names)

    def clip(self, lower: float | None = None, upper: float | None = None) -> Self:
        """Columns that are not numbers pass through."""
        bounds = self._own(lower), self._own(upper)
        clipped = self._each(lambda s: s.clip(*bounds), self._number_names)
        self._check_digits_kept(clipped)
        return clipped

    def cumsum(
        self,
        by: Names = None,
        ascending: bool | Sequence[bool] = True,
        na_position: str = "last",
        skipna: bool = True,
    ) -> Self:
        """Running sums of the numbers and Booleans, in the order of `by`, or else of the rows."""
        items = [(name, c) for name, c in self._items if c.type.family is Type.FLOAT]
        if not items:
            raise TypeError("There is no column of numbers or Booleans to add up.")
        if by is None and (ascending, na_position) != (True, "last"):
            raise ValueError("ascending and na_position need columns to sort by.")
        keys = sort_keys(self._columns_named(by), ascending, na_position)
        sums = rowsets.running_sums(self._rows.select(c for _, c in items), keys, skipna)
        return self._make(self._engine, sums.rows, (name for name, _ in items), sums.columns)


def _suits(constant: Expr, type_: Type) -> bool:
    if Type.BOOLEAN in (constant.type, type_):
        return constant.type is type_
    return constant.type.family is type_.family is not Type.OTHER
