from datetime import date, datetime

import pytest

NUMBERS = [
    (["1", "-2", "+3", ""], "BIGINT", [1, -2, 3, None]),
    (["1.0", "2.00", "3"], "BIGINT", [1, 2, 3]),
    (["1", "2.05", ".5", "1e-3", "-inf"], "DOUBLE", [1, 2.05, 0.5, 0.001, float("-inf")]),
    (["1,5", "1.234", "2.000.000,25"], "DOUBLE", [1.5, 1234, 2000000.25]),
    (["1.5", "1,234", "2,000,000.25"], "DOUBLE", [1.5, 1234, 2000000.25]),
    (["1.234.567", "1.234", "5"], "BIGINT", [1234567, 1234, 5]),
    (["1\u00a0234,5", "1'000", "1 000"], "DOUBLE", [1234.5, 1000, 1000]),
    (["(1.5)", "2-", "−3", "１２"], "DOUBLE", [-1.5, -2, -3, 12]),
    (["$1,200.50", "-$3", "($4)", "0"], "DOUBLE", [1200.5, -3, -4, 0]),
    (["7%", "12.5 %"], "DOUBLE", [0.07, 0.125]),
    (["1", "NA", "n/a", "NULL", "#N/A", "NaN", "-", " "], "BIGINT", [1] + [None] * 7),
    (["9007199254740993", "-1"], "BIGINT", [9007199254740993, -1]),
    (["9007199254740993.0", "1.0"], "BIGINT", [9007199254740993, 1]),
    (["9,007,199,254,740,993", "1"], "BIGINT", [9007199254740993, 1]),
    (["12", "007", "NA"], "VARCHAR", ["12", "007", None]),
]
TEXT = [
    ["9223372036854775808", "1"],
    ["9,223,372,036,854,775,808", "1"],
    ["+4930123456", "+4930123457"],
    ["12E345", "77E001", "1E5"],
    ["0x1F", "1_000"],
    ["NA", "DE", "None", "N/A"],
    ["1", "2", "3", "4-5", "6-8", "9+"],
    ["12-34-56", "40-47-84"],
    ["Yes", "No"],
    ["Y", "N"],
    ["T", "F"],
    ["NO", "DE", "FR"],
    ["Inf", "Inf"],
    ["'=1+1", "'-x"],
    ["神", "\ufa19"],
]


@pytest.mark.parametrize(("cells", "type_", "values"), NUMBERS, ids=str)
def test_numbers(column, cells, type_, values):
    assert column(cells) == (type_, values)


@pytest.mark.parametrize("cells", TEXT, ids=str)
def test_text_stays_as_it_is(column, cells):
    assert column(cells) == ("VARCHAR", cells)


@pytest.mark.parametrize(
    ("late", "type_", "value"), [("1.5", "DOUBLE", 1.5), ("00456", "VARCHAR", "00456")]
)
def test_types_come_from_all_rows(column, late, type_, value):
    found, values = column([*range(60_000), late])
    assert (found, values[-1]) == (type_, value)


def test_an_open_decimal_mark_is_settled_by_the_file_or_the_option(read):
    text = "a;b\n1.234;x\n5;y\n"
    with pytest.raises(ValueError, match="line 2, column 'a': '1.234' .*--decimal ,"):
        read(text)
    assert read(text, decimal=",").rows[0][0] == 1234
    assert read(text, decimal=".").rows[0][0] == 1.234
    assert read("a;b\n1.234;0,5\n").rows == [(1234, 0.5)]
    assert read('a,b\n1.234,"1,234"\n').rows == [(1.234, 1234)]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1", "2", "x3", "4"], "line 4, column 'x': 'x3' is not a number.*missing='x3'"),
        ([*range(30), *["unknown"] * 20], "line 32.*'unknown' is not a number"),
        (["1.5", "2.5", "3,5"], "line 4.*has a decimal comma"),
        (["9007199254740993", "1.5"], "line 2.*would be rounded"),
        (["9,007,199,254,740,993", "1.5"], "line 2.*would be rounded"),
        (["$1", "$2", "3 EUR"], "line 4.*mixes the units"),
        (["5%", "6%", "0.07"], "line 4.*mixes the units"),
        (["2024-01-01", "2024-02-30"], "line 3.*'2024-02-30' is not a valid date"),
        (["2024-01-01"] * 3 + ["soon"], "line 5.*'soon' is not a date"),
        (["13/01/2024", "01/13/2024", "14/01/2024"], "line 3.*not a valid date"),
        (["01/01/2024", "01/02/2024"], "line 3.*date_order='dmy'.*date_order='mdy'"),
    ],
)
def test_doubtful_cells_are_refused_until_kept_as_text(column, cells, message):
    with pytest.raises(ValueError, match=f"data.csv: {message}.*--text-columns x"):
        column(cells)
    assert column(cells, text_columns="X") == ("VARCHAR", list(map(str, cells)))


def test_more_missing_values(column):
    missing = ["it's gone", "-999", "1"]
    assert column(["2", "it's gone", "-999", "1"], missing=missing) == ("BIGINT", [2] + [None] * 3)
    assert column(["NA", "DE", "NULL"], missing="NA") == ("VARCHAR", [None, "DE", None])


@pytest.mark.parametrize(
    "cell",
    [
        *["2024-01-31", "2024/1/31", "2024年1月31日", "31/01/2024", "1/31/2024", "1/31/24"],
        *["31.01.2024", "31 Jan 2024", "31-JAN-24", "31JAN2024", "January 31, 2024"],
    ],
)
def test_date_spellings(column, cell):
    assert column([cell, "NA", "0000-00-00"]) == ("DATE", [date(2024, 1, 31), None, None])


def test_date_order_is_settled_by_the_file_or_the_option(read, column):
    assert read("a,b\n01/02/2024,01/13/2024\n").rows[0][0] == date(2024, 1, 2)
    assert column(["01.02.2024"])[1] == [date(2024, 2, 1)]
    assert column(["01/02/03"], date_order="dmy")[1] == [date(2003, 2, 1)]
    assert column(["01/02/03"], date_order="ymd")[1] == [date(2001, 2, 3)]
    assert column(["15-MAR-55"])[1] == [date(1955, 3, 15)]
    with pytest.raises(ValueError, match="not a valid date in the order 'mdy'"):
        column(["31/01/2024"], date_order="mdy")


@pytest.mark.parametrize(
    "cell",
    ["2024-01-31T13:05:00", "2024-01-31 13:05", "1/31/2024 1:05 PM", "31.01.2024 13:05:00,0"],
)
def test_timestamps(column, cell):
    values = [datetime(2024, 1, 31, 13, 5), datetime(2024, 2, 1)]
    assert column([cell, "2024-02-01"]) == ("TIMESTAMP", values)


@pytest.mark.parametrize(
    "cell", ["2024-01-31T13:05:00+02:00", "2024-01-31T11:05:00Z", "31 Jan 2024 06:05 -0500"]
)
def test_timestamps_with_a_zone(column, cell):
    assert column([cell]) == ("TIMESTAMP WITH TIME ZONE", ["2024-01-31 11:05:00+00"])


def test_labels_take_one_spelling(column):
    cells = ["Yes", "yes ", "YES", "No", " no", "No", "y", "NA"]
    assert column(cells) == ("VARCHAR", ["Yes", "Yes", "Yes", "No", "No", "No", "Yes", None])
    assert column(["no", "no", "NO", "Maybe"])[1] == ["no", "no", "no", "Maybe"]


def test_only_true_and_false_are_boolean(column):
    assert column(["true", "FALSE ", "True", "NA"]) == ("BOOLEAN", [True, False, True, None])
