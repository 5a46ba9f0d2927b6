from oml.core.number import Number
from oml.sql.types import Type


class Float(Number, types=[Type.FLOAT]):
    """A series of floating-point numbers."""
