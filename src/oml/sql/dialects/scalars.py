"""How operations on numbers, text and times are spelt. See `Dialect.templates`."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

_PARTS_OF_TIME = ("year", "quarter", "month", "day", "hour", "minute", "doy")
_FITS_64_BITS = "{0} >= -9.223372036854775808e18 AND {0} < 9.223372036854775808e18"
_POSTGRES_INTERVAL = (
    "({0} / 1000000 * INTERVAL '1 second' + {0} % 1000000 * INTERVAL '1 microsecond')"
)

STANDARD = {
    **{part: f"CAST(extract({part} FROM {{0}}) AS BIGINT)" for part in _PARTS_OF_TIME},
    "byte_length": "CAST(octet_length({0}) AS BIGINT)",
    "exp": "exp({0})",
    "first_of_month": "make_date(CAST({0} AS INTEGER), CAST({1} AS INTEGER), 1)",
    "in": "({0} IN ({list}))",
    "in_zone": "timezone({1}, {0})",
    "length": "CAST(length({0}) AS BIGINT)",
    "log10": "log10({0})",
    "lower": "lower({0})",
    "place_of": "CAST(position({1} IN {0}) AS BIGINT)",
    # Only DuckDB can try to read a time without failing. Elsewhere the patterns read them all.
    "prints_as_iso": "FALSE",
    "read_iso_time": "CAST(NULL AS {type})",
    "read_time": "CAST(NULL AS {type})",
    "replace": "replace({0}, {1}, {2})",
    "sqrt": "sqrt({0})",
    "strip_both": "trim(BOTH {1} FROM {0})",
    "strip_left": "trim(LEADING {1} FROM {0})",
    "strip_right": "trim(TRAILING {1} FROM {0})",
    "substring": "substr({0}, CAST({1} AS INTEGER), CAST({2} AS INTEGER))",
    "text_as_float": "TRY_CAST(CASE WHEN {1} THEN {0} END AS {type})",
    "text_as_integer": "TRY_CAST({0} AS {type})",
    "upper": "upper({0})",
    "where_present": "CASE WHEN {1} IS NOT NULL THEN {0} END",
}
DUCKDB = {
    "as_interval": "to_microseconds({0})",
    "as_timestamp": "make_timestamp({0})",
    "count_matches": "len(regexp_extract_all({0}, {1}))",
    "decode": "decode({0})",
    "encode": "encode({0})",
    "ends_with": "ends_with({0}, {1})",
    "format_time": "strftime({0}, {1})",
    "group": "nullif(struct_extract({0}, {1}), '')",
    "groups": "regexp_extract({0}, {1}, [{list}])",
    "matches": "regexp_matches({0}, {1})",
    "prints_as_iso": (
        "CASE WHEN strlen({1}) = 10 THEN CAST(CAST({0} AS DATE) AS VARCHAR) = {1} "
        "WHEN contains({1}, 'T') THEN CAST({0} AS VARCHAR) = replace(rtrim({1}, 'Z'), 'T', ' ') "
        "ELSE CAST({0} AS VARCHAR) = {1} END"
    ),
    "read_iso_time": "TRY_CAST({0} AS TIMESTAMP)",
    "read_time": "try_strptime({0}, {1})",
    "starts_with": "starts_with({0}, {1})",
    # Several times as fast as the pattern. Beyond that, the cast takes only 1_0, +-1 and NaN.
    "text_as_float": (
        "CASE WHEN NOT (contains({0}, '_') OR contains({0}, '+-') OR contains({0}, 'a') "
        "OR contains({0}, 'A')) THEN TRY_CAST({0} AS DOUBLE) END"
    ),
    "whole_part": "TRY_CAST(trunc({0}) AS BIGINT)",
}
POSTGRES = {
    **{
        part: f"CASE WHEN isfinite({{0}}) THEN {STANDARD[part]} END"  # else the cast would fail
        for part in _PARTS_OF_TIME
    },
    # An interval is multiplied as a double, which holds the seconds but not the microseconds.
    "as_interval": _POSTGRES_INTERVAL,
    "as_timestamp": f"(TIMESTAMP 'epoch' + {_POSTGRES_INTERVAL})",
    "count_matches": "CAST(regexp_count({0}, {1}) AS BIGINT)",
    "decode": "convert_from({0}, 'UTF8')",
    "encode": "convert_to({0}, 'UTF8')",
    "ends_with": "(right({0}, length({1})) = {1})",
    "format_time": "to_char({0}, {1})",
    "group": "nullif(({0})[{2}], '')",
    "groups": "regexp_match({0}, {1})",
    "matches": "({0} ~ {1})",
    "starts_with": "starts_with({0}, {1})",
    "text_as_float": "CAST(CASE WHEN {1} THEN {0} END AS {type})",
    "text_as_integer": (
        "CASE WHEN CAST({0} AS NUMERIC) BETWEEN -9223372036854775808 AND 9223372036854775807 "
        "THEN CAST({0} AS BIGINT) END"
    ),
    "whole_part": f"CASE WHEN {_FITS_64_BITS} THEN CAST(trunc({{0}}) AS BIGINT) END",
}
SPARK = {
    "as_interval": "CAST(INTERVAL '0.000001' SECOND * {0} AS {type})",
    "as_timestamp": "CAST(timestamp_micros({0}) AS {type})",
    "count_matches": "CAST(regexp_count({0}, {1}) AS BIGINT)",
    "decode": "decode({0}, 'UTF-8')",
    "encode": "encode({0}, 'UTF-8')",
    "ends_with": "endswith({0}, {1})",
    "format_time": "date_format({0}, {1})",
    "group": "nullif(get({0}, CAST({2} - 1 AS INT)), '')",
    "groups": (
        "if({0} RLIKE {1}, split(regexp_replace({0}, {1}, concat_ws('|', {list})), '[|]'), NULL)"
    ),
    "in_zone": "convert_timezone('UTC', {1}, CAST({0} AS {type}))",
    "matches": "({0} RLIKE {1})",
    "starts_with": "startswith({0}, {1})",
    "whole_part": f"CASE WHEN {_FITS_64_BITS} THEN CAST({{0}} AS BIGINT) END",
}


class TimeFormats(NamedTuple):
    """An engine's spelling of each of Python's % codes, and of the text between them."""

    codes: Mapping[str, str]
    literal: Callable[[str], str]


class RegexSyntax(NamedTuple):
    """Where engines' regular expressions differ. With any options, a dot matches a line break."""

    whole_text: str
    by_line: str
    ignore_case: str
    marks: Mapping[str, str]


TIME_CODES = "YymdjHIMSfpbBaA"


def _codes(spellings: str) -> dict[str, str]:
    return dict(zip(TIME_CODES, spellings.split(), strict=True))


DUCKDB_TIMES = TimeFormats(
    {code: f"%{code}" for code in TIME_CODES}, lambda text: text.replace("%", "%%")
)
POSTGRES_TIMES = TimeFormats(
    _codes("YYYY YY MM DD DDD HH24 HH12 MI SS US AM Mon FMMonth Dy FMDay"),
    lambda text: '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"',
)
SPARK_TIMES = TimeFormats(
    _codes("yyyy yy MM dd DDD HH hh mm ss SSSSSS a MMM MMMM EEE EEEE"),
    # Empty quotes would stand for a quote. An empty optional section keeps two codes apart.
    lambda text: "'" + text.replace("'", "''") + "'" if text.strip("'") else text * 2 or "[]",
)
DUCKDB_REGEX = RegexSyntax("s", "sm", "i", {r"\Z": r"\z"})
POSTGRES_REGEX = RegexSyntax("s", "w", "i", {r"\b": r"\y", r"\B": r"\Y"})
SPARK_REGEX = RegexSyntax("ds", "dsm", "iu", {r"\Z": r"\z"})
