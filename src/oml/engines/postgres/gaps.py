"""Where PostgreSQL differs from DuckDB: each feature, and what happens instead."""

GAPS: dict[str, str] = {
    "NUL in text": "PostgreSQL cannot hold it, so pushing or comparing with it is an error.",
    "Long names": "A table, schema or stored column name of more than 63 bytes is an error.",
    "Wide tables": (
        "A stored row of more than 1,600 columns or about 1,000 numbers, or a step of a query "
        "with more than 1,664 columns, is an error."
    ),
    "Nested values": "Arrays, JSON and records are pushed and pulled as text.",
    "Extreme times": "Nanoseconds are dropped, and an infinite date is pulled as missing.",
    "Alternatives in patterns": (
        "Of alternatives that match at one place, as in `a|aa`, the longest counts, not the first."
    ),
    "Text past a double's range": "Converting text such as `1e999` to a number is an error.",
    "Sums past 1.8e308": "Adding doubles past their range is an error, not infinity.",
    "Models with no SQL form": (
        "nn, xgb, Gaussian svm, free text, and the reasons of nb and of partitioned models are "
        "computed in the client: the predictors stream out and, except for a pull, the scores go "
        "back in a temporary table."
    ),
    "Snapshots when read-only": (
        "For a role that cannot make temporary tables, `materialize()` keeps the query, not its "
        "rows, and pushed data is sent with each statement, up to 64 MB."
    ),
}
