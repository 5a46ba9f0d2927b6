"""A file's first rows choose how it is staged. That must change no value and no error."""

import json
import random

import pytest

from oml.engines.files import samples

STARTS = {
    "integers": ["1", "-20", "0", "", "999999999999999"],
    "round": ["1.0", "2", "-3.00", "NA"],
    "fractions": ["0.5", "1.234", "-1e-05", "7", "nan", " 2.25"],
}
LATE = [
    *["1.5", "1.234", "1.000", "2.0", "007", "+5", "+4930123456", "1_000", "1E5", "1e+2", "1;2"],
    *["1,5", "1,234", "9007199254740993", "inf", "-nan", "NaN", "n/a", " ", "x", "5%", "１", "1."],
]


@pytest.fixture
def both_ways(read, monkeypatch):
    """What a file gives, or its error: as usual, and with every cell staged as text."""

    def outcome(text, options):
        try:
            return read(text, **options)
        except ValueError as error:
            return str(error)

    def both_ways(text, **options):
        usual = outcome(text, options)
        with monkeypatch.context() as patch:
            patch.setattr(samples, "spelling_of", lambda cells: None)
            patch.setattr(samples, "repeats", lambda cells: False)
            return usual, outcome(text, options)

    return both_ways


def lines(rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def first_rows(starts):
    choose = random.Random(0).choice
    return [[f"r{i}", *map(choose, starts)] for i in range(samples.SAMPLE_ROWS)]


@pytest.mark.parametrize(("place", "late"), list(enumerate(LATE)), ids=LATE)
def test_a_late_cell(both_ways, place, late):
    start = list(STARTS.values())[place % len(STARTS)]
    assert samples.spelling_of(start) is not None
    rows = [["id", "x", "y"], *first_rows([start, ["1.5"]]), ["r", late, "2"], ["s", "3", "4"]]
    usual, as_text = both_ways(lines(rows))
    assert usual == as_text


@pytest.mark.parametrize(
    "options",
    [{"missing": ["-20"]}, {"decimal": ","}, {"text_columns": ["B"]}, {"footer_rows": 101}],
    ids=str,
)
def test_options_reach_plain_numbers(both_ways, options):
    rows = [["id", "a", "b", "c"], ["q", 1, 2, 3], *first_rows(STARTS.values()), ["r", 1, 2, 3]]
    usual, as_text = both_ways(lines(rows), **options)
    assert usual == as_text


@pytest.mark.parametrize(
    ("late", "type_"), [(1.5, "DOUBLE"), ("007", "VARCHAR"), (2**60, "BIGINT")]
)
def test_a_late_value_in_json(read, late, type_):
    values = [*range(samples.SAMPLE_ROWS), late]
    loaded = read("\n".join(json.dumps({"x": value}) for value in values), "data.jsonl")
    assert loaded.types == [type_]
    assert loaded.rows == [(str(value) if type_ == "VARCHAR" else value,) for value in values]


@pytest.mark.parametrize("last", [["Total", 200], ["", 200], ["Made by Ann", ""]], ids=str)
def test_a_late_footer(read, last):
    text = lines([["id", "n"], *([i, 2] for i in range(samples.SAMPLE_ROWS)), last])
    with pytest.raises(ValueError, match="line 102 looks like a total or a note"):
        read(text)
    assert read(text, footer_rows=1).rows == [(i, 2) for i in range(samples.SAMPLE_ROWS)]
