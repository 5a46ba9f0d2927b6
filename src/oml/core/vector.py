"""What frames and series share: named expressions over a plan's rows."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, Self

from oml.core import draws, rowsets, tables
from oml.core.names import as_names, listed, repeated, spelling_of, unknown_column
from oml.engines.base import Engine, Relation
from oml.sql import functions as fn
from oml.sql.expressions import Expr
from oml.sql.plan import Query, Rows
from oml.sql.types import Type

if TYPE_CHECKING:
    from oml.core.frame import DataFrame

_BY_POSITION = "Rows have no labels or positions. Write df[mask, columns], df[:, 1:4] or df.head()."
_BY_PULLING = "Call pull() to fetch the values into pandas."
# For what pandas has, and a proxy cannot have.
_INSTEAD = {
    **dict.fromkeys(("loc", "iloc", "at", "iat", "index", "set_index"), _BY_POSITION),
    **dict.fromkeys(("values", "to_numpy", "to_pandas", "iterrows", "itertuples"), _BY_PULLING),
    "apply": "Compute with series, or run a function on the rows with oml.row_apply.",
    "reset_index": "There is no index to reset: pulled rows are numbered from 0.",
    "select_dtypes": "Use select_types([oml.Float, oml.Integer]).",
}


class Vector:
    """A proxy for data in the database. Nothing runs until values are needed.

    Other packages of `oml` build on the members that start with one underscore.
    """

    _engine: Engine
    _rows: Rows
    # A computed series may have no name; it is given one when it joins a frame.
    _names: tuple[str, ...]
    _columns: tuple[Expr, ...]

    # An operator made these values, so they are not those of the column whose name they carry.
    _is_computed = False

    _frame_class: ClassVar[type[DataFrame]]

    @classmethod
    def _make(
        cls, engine: Engine, rows: Rows, names: Iterable[str], columns: Iterable[Expr]
    ) -> Self:
        made = object.__new__(cls)
        made._engine, made._rows = engine, rows
        made._names, made._columns = tuple(names), tuple(columns)
        return made

    @classmethod
    def _from_relation(cls, engine: Engine, relation: Relation) -> Self:
        return cls._make(engine, *relation)

    def _with_rows(self, rows: Rows) -> Self:
        other = object.__new__(type(self))
        vars(other).update(vars(self), _rows=rows)
        return other

    def _with_query(self, query: Query) -> Self:
        other = self._with_rows(query.rows)
        other._columns = query.columns
        return other

    def _frame(self, columns: Iterable[tuple[str, Expr]], rows: Rows | None = None) -> DataFrame:
        """A frame of (name, expression) pairs, over these rows or the given ones."""
        pairs = list(columns)
        names = [name or f"COL{place}" for place, (name, _) in enumerate(pairs, 1)]
        return self._frame_class._make(
            self._engine, rows or self._rows, names, (column for _, column in pairs)
        )

    @property
    def _query(self) -> Query:
        return self._rows.select(self._columns)

    @property
    def _items(self) -> list[tuple[str, Expr]]:
        return list(zip(self._names, self._columns, strict=True))

    def _column(self, name: str) -> Expr:
        if name not in self._names:
            raise unknown_column(name, self._names)
        column = self._columns[self._names.index(name)]
        if self._names.count(name) > 1 and any(
            n == name and c is not column for n, c in self._items
        ):
            raise ValueError(f"Different columns are named {name!r}. Rename them, with a list.")
        return column

    def _spelt(self, name: str) -> str:
        """This frame's spelling of a name from elsewhere, such as a command line or a model."""
        return name if name in self._names else spelling_of(name, self._names) or name

    def _columns_named(self, names: str | Iterable[str] | None) -> list[Expr]:
        return [self._column(name) for name in as_names(names)]

    def _covered_by(self, other: Vector) -> bool:
        return other._engine is self._engine and self._rows.within(other._rows)

    def _reaching(self, *others: object) -> Self:
        """These rows, in a form that can also read the running sums that `others` made of them."""
        windowed = self._with_rows(self._rows.windowed())
        beyond = (o for o in others if isinstance(o, Vector) and not self._covered_by(o))
        return windowed if any(map(windowed._covered_by, beyond)) else self

    def _aligned(self, other: object, role: str) -> list[tuple[str, Expr]]:
        """The columns of `other`, once it is sure that they have a value for each row here."""
        if not isinstance(other, Vector):
            raise TypeError(f"{role} must be an oml frame or series, not {type(other).__name__}.")
        if not self._covered_by(other):
            raise ValueError(
                f"{role} does not come from the same rows. Take both from one frame, or merge "
                "them on a key first."
            )
        return other._items

    def _filtered(self, mask: object) -> Self:
        source = self._reaching(mask)
        items = source._aligned(mask, "The row selector")
        if isinstance(mask, self._frame_class) or items[0][1].type is not Type.BOOLEAN:
            raise TypeError("The row selector must be a Boolean series, such as df['A'] > 0.")
        return self._with_rows(source._rows.where(items[0][1]))

    def __len__(self) -> int:
        return self._engine.count(self._rows)

    def __iter__(self) -> Any:
        raise TypeError("A proxy cannot be iterated. Call pull() to fetch its values.")

    def __array__(self, *args: Any, **kwargs: Any) -> Any:
        raise TypeError("A proxy is not an array. Call pull() to fetch its values.")

    # So that NumPy's scalars leave `numpy_scalar * series` to us.
    __array_ufunc__ = None

    if not TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any:
            is_column = name in vars(self).get("_names", ())
            hint = f"For the column, write df[{name!r}]." if is_column else _INSTEAD.get(name, "")
            missing = f"{type(self).__name__!r} object has no attribute {name!r}"
            raise AttributeError(f"{missing}. {hint}" if hint else missing)

    def __setitem__(self, key: Any, value: Any) -> None:
        raise TypeError(
            "A proxy cannot be changed in place. Write df = df.assign(NAME=values); to change "
            "some rows, take the values from replace, fillna or where."
        )

    def __delitem__(self, key: Any) -> None:
        raise TypeError("A proxy cannot be changed in place. Write df = df.drop(name).")

    def copy(self) -> Self:
        """Another proxy for the same data, which `rename` changes on its own."""
        return self._with_rows(self._rows)

    @property
    def empty(self) -> bool:
        return not self._columns or not len(self.head(1))

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), len(self._columns)

    def head(self, n: int = 5) -> Self:
        return self._with_rows(self._rows.limit(_row_count(n)))

    def tail(self, n: int = 5) -> Self:
        return self._with_rows(self._rows.limit(_row_count(n), from_end=True))

    def append(self, other: Vector, all: bool = True) -> Any:
        """These rows, then `other`'s, matched by position. With `all=False`, the distinct ones."""
        is_frame = isinstance(self, self._frame_class)
        if not isinstance(other, Vector) or isinstance(other, self._frame_class) != is_frame:
            kind = "frame" if is_frame else "series"
            raise TypeError(f"Only an oml {kind} can be appended, not {type(other).__name__}.")
        if other._engine is not self._engine:
            raise ValueError("The rows to append come from another connection.")
        query = rowsets.appended(self._query, other._query, self._names)
        return self._retyped(query if all else rowsets.distinct(query, query.columns))

    def _retyped(self, query: Query) -> Any:
        """`_with_query`, where a column's type may have changed."""
        return self._with_query(query)

    def concat(
        self, other: Vector | Sequence[Vector] | Mapping[str, Vector], auto_name: bool = False
    ) -> DataFrame:
        """Add columns of the same rows. A dict's key names a series, or prefixes a frame's names.

        With `auto_name`, a repeated name gets its position appended.
        """
        added: list[tuple[str, Expr]] = []
        parts = other if isinstance(other, list | tuple) else [other]
        source = self._reaching(*(other.values() if isinstance(other, Mapping) else parts))
        if isinstance(other, Mapping):
            for key, part in other.items():
                is_frame = isinstance(part, self._frame_class)
                items = source._aligned(part, f"The data to concat as {key!r}")
                added += [(key + name if is_frame else key, column) for name, column in items]
        else:
            for listed_part in parts:
                added += source._aligned(listed_part, "The data to concat")
        if not added:
            raise ValueError("There is nothing to concat.")
        joined = self._frame([*self._items, *added])
        names = list(joined._names)
        for place in range(len(self._names), len(names)):
            while auto_name and names[place] in names[:place]:
                names[place] += str(place + 1)
        clashes = [name for name in repeated(names) if name in names[len(self._names) :]]
        if clashes:
            raise ValueError(
                f"More than one column would be named {listed(clashes)}. Name them with a "
                "dict, or pass auto_name=True."
            )
        return source._frame(zip(names, joined._columns, strict=True))

    def materialize(self, table: str | None = None) -> Self:
        """Compute the rows now, into a lasting `table` or one that goes with its proxies."""
        if not (names := self._frame(self._items)._names):
            raise ValueError("There is no column to store.")
        if table is None:
            stored = self._engine.materialize(self._query, names)
        else:
            stored = tables.write(self._engine, self._query, names, table)
        rows = stored.rows.with_draws(self._rows.draws)
        return self._make(self._engine, rows, stored.names, stored.columns)

    def create_view(self, view: str | None = None, use_colname: bool = False) -> DataFrame:
        """A frame over a lasting `view` of these rows. With no name, nothing is stored."""
        frame = self._frame(self._items)
        if view is None:
            return frame
        stored = tables.write_view(self._engine, self._query, frame._names, view)
        return frame._from_relation(self._engine, stored)

    def _parts(
        self,
        purpose: str,
        ratios: Sequence[float],
        seed: int,
        strata_cols: str | Sequence[str] | None,
        use_hash: bool,
        hash_cols: str | Sequence[str] | None,
        nvl: Any,
    ) -> tuple[Rows, list[Expr]]:
        if not use_hash and (strata_cols or hash_cols):
            raise ValueError("strata_cols and hash_cols need use_hash=True.")
        hashed = draws.with_stand_in(self._columns_named(hash_cols), nvl)
        return draws.partition(
            self._rows, ratios, (purpose, seed), hashed, self._columns_named(strata_cols)
        )

    def split(
        self,
        ratio: Sequence[float] = (0.7, 0.3),
        seed: int = 12345,
        strata_cols: str | Sequence[str] | None = None,
        use_hash: bool = True,
        hash_cols: str | Sequence[str] | None = None,
        nvl: Any = None,
    ) -> list[Self]:
        """Disjoint random parts, near these ratios and the same at each use.

        Rows that are equal in `hash_cols` stay together. With `strata_cols`, the ratios hold
        within each stratum.

        >>> train, test = customers.split((0.6, 0.4), hash_cols="CUST_ID")
        """
        ratios = draws.checked_ratios(ratio)
        rows, parts = self._parts("split", ratios, seed, strata_cols, use_hash, hash_cols, nvl)
        return [self._with_rows(rows.drawn(part)) for part in parts]

    def KFold(
        self,
        n_splits: int = 3,
        seed: int = 12345,
        strata_cols: str | Sequence[str] | None = None,
        use_hash: bool = True,
        hash_cols: str | Sequence[str] | None = None,
        nvl: Any = None,
    ) -> list[tuple[Self, Self]]:
        """(train, test) pairs whose test parts make up all rows. See `split`."""
        if not isinstance(n_splits, numbers.Integral) or n_splits < 2:
            raise ValueError(f"n_splits must be a whole number of 2 or more; got {n_splits!r}.")
        ratios = [1 / int(n_splits)] * n_splits
        rows, folds = self._parts("folds", ratios, seed, strata_cols, use_hash, hash_cols, nvl)
        return [
            (self._with_rows(rows.drawn(fn.not_(fold))), self._with_rows(rows.drawn(fold)))
            for fold in folds
        ]


def _row_count(n: object) -> int:
    if not isinstance(n, numbers.Integral) or int(n) < 0:
        raise ValueError(f"n must be a whole number of 0 or more; got {n!r}.")
    return int(n)
