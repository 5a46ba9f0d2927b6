from oml.core.series import Series
from oml.sql.types import Type


class String(Series, types=[Type.TEXT]):
    """A series of text. An empty string is a value."""
