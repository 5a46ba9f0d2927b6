"""The column types that every engine's own types are mapped to."""

from enum import Enum

# Past it, neighbouring whole numbers are one float.
LARGEST_EXACT_FLOAT = 2**53


class Type(Enum):
    BOOLEAN = "boolean"
    INTEGER = "integer"
    FLOAT = "float"
    TEXT = "text"
    BYTES = "bytes"
    DATE = "date"
    TIMESTAMP = "timestamp"
    ZONED_TIMESTAMP = "zoned timestamp"
    INTERVAL = "interval"
    # Lists, structs and the like: carried along and pulled, never computed on.
    OTHER = "other"

    # Enum's own is written in Python, and every node that is made hashes a type.
    __hash__ = object.__hash__

    @property
    def is_number(self) -> bool:
        return self in (Type.INTEGER, Type.FLOAT)

    @property
    def family(self) -> "Type":
        """The widest type that this one can be compared with."""
        if self in (Type.BOOLEAN, Type.INTEGER):
            return Type.FLOAT
        if self in (Type.DATE, Type.ZONED_TIMESTAMP):
            return Type.TIMESTAMP
        return self


_NARROW_TO_WIDE = (
    Type.BOOLEAN,
    Type.INTEGER,
    Type.FLOAT,
    Type.DATE,
    Type.TIMESTAMP,
    Type.ZONED_TIMESTAMP,
)


def common_type(first: Type, second: Type) -> Type:
    """The type that holds the values of both."""
    if first is second:
        return first
    if first.family is not second.family:
        raise TypeError(f"Cannot combine {first.value} values with {second.value} values.")
    return max(first, second, key=_NARROW_TO_WIDE.index)


def level_name(value: object) -> str:
    """A value as part of a column's name. A whole number has no `.0`."""
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
