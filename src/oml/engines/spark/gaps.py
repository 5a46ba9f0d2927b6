"""What Spark does otherwise than DuckDB."""

GAPS: dict[str, str] = {
    "table names": (
        "Spark's built-in catalog takes only ASCII letters, digits and underscores in the name "
        "of a table or schema, and refuses others."
    ),
    "nanoseconds": "Timestamps are cut to microseconds.",
    "unsigned 64-bit integers": "Values of 2**63 or more are refused.",
    "whole writes": "A write to a table is only as atomic as the catalog's table format makes it.",
}
