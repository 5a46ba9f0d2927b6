from oml.core.series import Series
from oml.sql.types import Type


class Bytes(Series, types=[Type.BYTES]):
    """A series of binary values."""
