from oml.core.series import Series
from oml.sql.types import Type


class Timedelta(Series, types=[Type.INTERVAL]):
    """A series of lengths of time."""
