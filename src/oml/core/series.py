"""One column: the base of the series classes."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Self

from oml.core import converting, rowsets
from oml.core.names import listed
from oml.core.pulling import pull_lists
from oml.core.series_statistics import SeriesStatistics
from oml.core.values import (
    MAX_LISTED_VALUES,
    NOT_GIVEN,
    as_constant,
    as_constants,
    is_collection,
    is_in,
    keeping_integers,
    recoded,
    replaced,
)
from oml.core.vector import Vector
from oml.sql import functions as fn
from oml.sql import lookups, texts
from oml.sql.expressions import Constant, Expr, SortKey
from oml.sql.plan import Query
from oml.sql.types import Type

_MAX_SHOWN = 1000

Operator = Callable[[Any, Any], Any]


class Series(SeriesStatistics):
    """Columns of a type that has no class of its own, such as lists, are plain `Series`."""

    _classes: ClassVar[dict[Type, type[Series]]] = {}
    # What a conversion to this class gives, and the names of Oracle's storage for it.
    _type: ClassVar[Type]
    _dbtypes: ClassVar[tuple[str, ...]] = ()

    def __init_subclass__(cls, types: Sequence[Type] = ()) -> None:
        cls._classes.update(dict.fromkeys(types, cls))
        if types:
            cls._type = types[0]

    def __init__(self, other: Series, dbtype: str | None = None) -> None:
        """Convert a series, as `astype` does. Each `dbtype` of a class is stored alike here."""
        kind = type(self).__name__
        if not isinstance(other, Series):
            raise TypeError(
                f"{kind} converts an oml series, not {type(other).__name__}. Take one as df['A'], "
                "or use oml.push."
            )
        if dbtype is not None and str(dbtype).lower() not in self._dbtypes:
            known = listed([None, *self._dbtypes])
            raise ValueError(f"The dbtype of {kind} must be one of {known}; got {dbtype!r}.")
        vars(self).update(vars(other.astype(type(self))))

    @classmethod
    def _class_of(cls, column: Expr) -> type[Series]:
        return cls._classes.get(column.type, Series)

    @classmethod
    def _over(cls, source: Vector, name: str, column: Expr) -> Any:
        """The series of the right class for `column`, over the rows of `source`."""
        return cls._class_of(column)._make(source._engine, source._rows, [name], [column])

    def _computed(self, name: str, column: Expr) -> Any:
        series = self._over(self, name, column)
        series._is_computed = True
        return series

    @property
    def _expr(self) -> Expr:
        return self._columns[0]

    def _changed(self, column: Expr) -> Any:
        return self._computed(self._names[0], column)

    def _retyped(self, query: Query) -> Any:
        return self._with_rows(query.rows)._changed(query.columns[0])

    def _operands(self, *others: Any) -> tuple[Series, list[Expr]]:
        """This series on the rows that it shares with values or other series, and their columns."""
        source = self
        for other in others:
            if isinstance(other, Series):
                source = source._reaching(other)
                if other._covered_by(source) and not source._covered_by(other):
                    source = source._with_rows(other._rows)
        return source, [
            source._aligned(other, "The other operand")[0][1]
            if isinstance(other, Series)
            else self._scalar(other)
            for other in others
        ]

    def _combine(self, other: Any, build: Callable[[Expr, Expr], Expr], named: bool = True) -> Any:
        """Apply `build` to this series and a value or another series."""
        source, [operand] = self._operands(other)
        named = named and not (isinstance(other, Series) and other._names != self._names)
        return source._computed(self._names[0] if named else "", build(self._expr, operand))

    def _scalar(self, value: Any) -> Expr:
        return as_constant(value, self._expr.type)

    def _compare(self, op: str, other: Any) -> Any:
        def compare(*sides: Expr) -> Expr:
            if {side.type for side in sides} == {Type.TEXT, Type.BYTES}:
                sides = tuple(texts.encode(s) if s.type is Type.TEXT else s for s in sides)
            return fn.compare(sides[0], op, keeping_integers(*sides))

        if other is None:
            raise TypeError("Nothing compares equal to None. Find missing values with isnull().")
        return self._combine(other, compare, named=False)

    def __eq__(self, other: object) -> Any:
        return self._compare("=", other)

    def __ne__(self, other: object) -> Any:
        return self._compare("<>", other)

    def __lt__(self, other: Any) -> Any:
        return self._compare("<", other)

    def __le__(self, other: Any) -> Any:
        return self._compare("<=", other)

    def __gt__(self, other: Any) -> Any:
        return self._compare(">", other)

    def __ge__(self, other: Any) -> Any:
        return self._compare(">=", other)

    def __bool__(self) -> bool:
        raise TypeError(
            "A series is neither true nor false. Combine conditions with & and |, each in "
            "parentheses, or call any() or all()."
        )

    def __contains__(self, value: Any) -> bool:
        """Whether a value is here; or every value of a list or a series."""
        if isinstance(value, Series):
            return self.append(value).nunique(dropna=False) == self.nunique(dropna=False)
        wanted = list(value) if is_collection(value) else [value]
        found = self[self.isin(wanted)]
        if len(wanted) == 1:
            return not found.empty
        constants = as_constants(wanted, self._expr.type)
        return found.nunique(dropna=False) == lookups.count_distinct(constants)

    def __getitem__(self, mask: Any) -> Self:
        return self._filtered(mask)

    def __repr__(self) -> str:
        shown = self.head(_MAX_SHOWN + 1).pull()
        if len(shown) <= _MAX_SHOWN:
            return repr(shown)
        return f"{repr(shown[:_MAX_SHOWN])[:-1]}, ...]"

    def pull(self) -> list[Any]:
        """The values, as a list."""
        return pull_lists(self._engine, self._query)[0]

    tolist = to_list = pull

    @property
    def name(self) -> str | None:
        return self._names[0] or None

    def rename(self, name: str) -> Self:
        """The same values under another name. This series keeps its own."""
        if not isinstance(name, str) or not name:
            raise ValueError(f"A series needs a name, as text; got {name!r}.")
        renamed = self.copy()
        renamed._names = (name,)
        return renamed

    def to_frame(self, name: str | None = None) -> Any:
        return self._frame((self if name is None else self.rename(name))._items)

    def isnull(self) -> Any:
        """True where the value is missing: NULL or NaN."""
        return self._computed("", fn.is_null(self._expr))

    def notnull(self) -> Any:
        return self._computed("", fn.not_null(self._expr))

    isna, notna = isnull, notnull

    def dropna(self) -> Self:
        return self._filtered(self.notnull())

    def drop_duplicates(self) -> Self:
        """Each value once, in order of first occurrence."""
        return self._with_query(rowsets.distinct(self._query, self._columns))

    def unique(self) -> list[Any]:
        return self.drop_duplicates().pull()

    def fillna(self, value: Any) -> Any:
        """Fill the gaps with a value, or from another series."""
        source, [fill] = self._operands(value)
        return source._changed(fn.coalesce(self._expr, keeping_integers(self._expr, fill)))

    def where(self, cond: Series, other: Any = None) -> Any:
        """These values where `cond` is True, and elsewhere `other`: a value or a series."""
        return self._chosen(cond, self, other)

    def mask(self, cond: Series, other: Any = None) -> Any:
        """`other` where `cond` is True, and elsewhere these values."""
        return self._chosen(cond, other, self)

    def _chosen(self, *condition_and_values: Any) -> Any:
        source, [condition, *values] = self._operands(*condition_and_values)
        if condition.type is not Type.BOOLEAN:
            raise TypeError("The condition must be a Boolean series, such as df['A'] > 0.")
        if_true, otherwise = (keeping_integers(self._expr, value) for value in values)
        return source._changed(fn.case([(condition, if_true)], otherwise))

    def isin(self, values: Any) -> Any:
        """Whether each value is in a list or in any series, whose values are fetched at once."""
        if isinstance(values, Series):
            values = values.drop_duplicates().head(MAX_LISTED_VALUES + 1).pull()
        if not is_collection(values):
            raise TypeError(f"isin needs a list or a series, not {type(values).__name__}.")
        return self._computed("", is_in(self._expr, values))

    def between(self, left: Any, right: Any, inclusive: str = "both") -> Any:
        if inclusive not in ("both", "neither", "left", "right"):
            raise ValueError(
                f"inclusive must be 'both', 'neither', 'left' or 'right'; got {inclusive!r}."
            )
        above = self >= left if inclusive in ("both", "left") else self > left
        return above & (self <= right if inclusive in ("both", "right") else self < right)

    def clip(self, lower: Any = None, upper: Any = None) -> Any:
        """Bring the values within bounds, which may be series. A missing bound is no bound."""
        source, bounds = self._operands(lower, upper)
        low, high = (keeping_integers(self._expr, bound) for bound in bounds)
        fixed = [b.value for b in (low, high) if isinstance(b, Constant) and b.value is not None]
        if fixed != sorted(fixed):
            raise ValueError(f"lower, {lower!r}, is above upper, {upper!r}.")
        clipped = fn.least(fn.greatest(self._expr, fn.nan_as_null(low)), fn.nan_as_null(high))
        return source._changed(fn.where_present(clipped, self._expr))

    def replace(self, old: Any, new: Any = NOT_GIVEN, default: Any = None) -> Any:
        """Swap whole values, by two lists or a dict. None stands for a missing value.

        With `default`, all other values become that, and the type may change.

        >>> customers["STATUS"].replace(["M", "S"], [1, 2], default=0)
        """
        return self._changed(replaced(self._names[0], self._expr, old, new, default))

    def map(self, mapping: Mapping[Any, Any]) -> Any:
        """The dict's value for each value; missing where it has none."""
        if not isinstance(mapping, Mapping):
            raise TypeError("map takes a dict. To run a function on rows, use oml.row_apply.")
        missing = fn.null(self._expr.type)
        return self._changed(recoded(self._expr, mapping, mapping.values(), Type.OTHER, missing))

    def astype(self, dtype: Any, errors: str = "raise") -> Any:
        """Convert to a series class, a Python type or a dtype. Missing values stay missing.

        A conversion that can fail is checked at once. With `errors="coerce"`, a value that
        cannot be converted becomes missing instead.
        """
        [column] = converting.converted(self, [converting.type_named(dtype)], errors)
        return self.copy() if column is self._expr else self._changed(column)

    def _running_sum(self, ascending: bool | None, na_position: str, skipna: bool) -> Any:
        if ascending is None and na_position != "last":
            raise ValueError("na_position needs a sort, and ascending is None.")
        by = [] if ascending is None else [sort_key(self._expr, ascending, na_position)]
        return self._retyped(rowsets.running_sums(self._query, by, skipna))

    def sort_values(self, ascending: bool = True, na_position: str = "last") -> Self:
        return self._with_rows(self._rows.sorted(sort_key(self._expr, ascending, na_position)))


def operators(build: Callable[[Expr, Expr], Expr]) -> tuple[Operator, Operator]:
    """The operator and its reflected form."""
    return (
        lambda self, other: self._combine(other, build),
        lambda self, other: self._combine(other, lambda a, b: build(b, a)),
    )


def sort_keys(columns: Sequence[Expr], ascending: object, na_position: str) -> list[SortKey]:
    directions = ascending if isinstance(ascending, list | tuple) else [ascending] * len(columns)
    if len(directions) != len(columns):
        raise ValueError(f"ascending has {len(directions)} values for {len(columns)} columns.")
    return [sort_key(c, up, na_position) for c, up in zip(columns, directions, strict=True)]


def sort_key(column: Expr, ascending: object, na_position: str) -> SortKey:
    if na_position not in ("first", "last"):
        raise ValueError(f"na_position must be 'first' or 'last'; got {na_position!r}.")
    if ascending not in (True, False):
        raise ValueError(f"ascending must be True or False; got {ascending!r}.")
    return SortKey(column, bool(ascending), na_position == "last")


def is_of(column: Expr, classes: Any) -> bool:
    classes = tuple(classes) if isinstance(classes, list | tuple) else (classes,)
    if not all(isinstance(cls, type) and issubclass(cls, Series) for cls in classes):
        raise ValueError(f"Expected 'all' or series classes such as oml.Float; got {classes!r}.")
    return issubclass(Series._class_of(column), classes)
