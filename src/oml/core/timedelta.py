from typing import Any, Self

from oml.core.float import Float
from oml.core.series import Series, operators
from oml.sql import functions as fn
from oml.sql import times
from oml.sql.expressions import Expr
from oml.sql.types import Type


class Timedelta(Series, types=[Type.INTERVAL]):
    """A series of lengths of time, to the microsecond."""

    __add__, __radd__ = operators(times.add)
    __sub__, __rsub__ = operators(times.subtract)
    __mul__, __rmul__ = operators(times.multiply)
    __truediv__, __rtruediv__ = operators(times.divide)
    __floordiv__, __rfloordiv__ = operators(times.floor_divide)
    __mod__, __rmod__ = operators(times.modulo)

    def __neg__(self) -> Self:
        return self * -1

    def __abs__(self) -> Self:
        return self._changed(times.from_microseconds(fn.absolute(self._count), Type.INTERVAL))

    abs = __abs__

    @property
    def _count(self) -> Expr:
        return fn.microseconds(self._expr)

    @property
    def dt(self) -> Self:
        """So that `series.dt.days` works, as in pandas."""
        return self

    @property
    def days(self) -> Any:
        """Rounded down, so that `seconds` and `microseconds` are never negative."""
        return self._changed(fn.floor_divide(self._count, times.DAY))

    @property
    def seconds(self) -> Any:
        return self._changed(fn.quotient(fn.modulo(self._count, times.DAY), times.SECOND))

    @property
    def microseconds(self) -> Any:
        return self._changed(fn.modulo(self._count, times.SECOND))

    def total_seconds(self) -> Float:
        return self._changed(fn.divide(self._count, times.SECOND))
