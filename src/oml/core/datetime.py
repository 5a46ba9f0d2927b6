from typing import Any

import pandas as pd

from oml.core.series import Series
from oml.sql.expressions import Expr
from oml.sql.types import Type


class Datetime(Series, types=[Type.DATE, Type.TIMESTAMP, Type.ZONED_TIMESTAMP]):
    """A series of dates or points in time. It also compares with ISO text, as '2024-01-31'."""

    def _scalar(self, value: Any) -> Expr:
        if isinstance(value, str):
            value = pd.Timestamp.fromisoformat(value)
        return super()._scalar(value)
