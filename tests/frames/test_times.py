from datetime import UTC, date, datetime, timedelta, timezone
from zoneinfo import ZoneInfo

import pandas as pd
import pytest

import oml
from tests.frames.comparing import assert_columns, each

pytestmark = pytest.mark.usefixtures("engine")

TIMES = [
    datetime(2004, 2, 29, 0, 5, 23),
    datetime(1969, 12, 31, 23, 59, 59, 999_999),
    datetime(2024, 3, 10, 2, 30, 0, 120),  # an hour that New York skipped
    datetime(2250, 7, 4, 12, 0, 7, 1),
    None,
]
LENGTHS = [
    timedelta(1, 7205),
    timedelta(microseconds=-3),
    timedelta(0),
    timedelta(-400, 1, 1),
    None,
]


@pytest.fixture
def frame(engine):
    rows = list(zip(TIMES, LENGTHS, strict=True))
    return oml.push(rows).rename(["AT", "FOR"])


@pytest.mark.in_subset
def test_parts_match_pandas(frame):
    at, table = frame["AT"], pd.Series(TIMES)
    names = ["year", "quarter", "month", "day", "hour", "minute", "second", "microsecond"]
    cases = {
        n: (getattr(at.dt, n), getattr(table.dt, n)) for n in [*names, "day_of_year", "day_of_week"]
    }
    cases |= {freq: (at.floor(freq), table.dt.floor(freq)) for freq in ("D", "15min")}
    for parts in (
        {"year": 2000},
        {"month": 1, "second": 0},
        {"day": 6, "hour": 23, "microsecond": 5},
    ):
        cases[str(parts)] = at.replace(**parts), each(lambda t, p=parts: t.replace(**p), TIMES)
    assert_columns(cases)


def test_items_are_datetimes_and_extremes_are_timestamps():
    series = oml.push(pd.Series(TIMES[:1], dtype="datetime64[ns]"))
    assert repr(series) == repr(TIMES[:1])
    assert repr(series.max()) == repr(pd.Timestamp(TIMES[0]))


def test_a_date_that_does_not_exist_is_never_made(frame):
    with pytest.raises(ValueError, match="2004.*year=2001"):
        frame["AT"].replace(year=2001)
    assert frame["AT"].replace(year=2001, errors="coerce").isnull().pull()[:2] == [True, False]
    with pytest.raises(ValueError, match="month must be in 1..12"):
        frame["AT"].replace(month=13)
    with pytest.raises(ValueError, match="weeks"):
        frame["AT"].floor("W")


@pytest.mark.in_subset
def test_arithmetic_matches_python(frame):
    start, hour = datetime(2000, 1, 1), timedelta(hours=1)
    formulas = [
        *(lambda t, d: t + d, lambda t, d: d + t, lambda t, d: t - d * 3, lambda t, d: t - hour),
        *(lambda t, d: start - t, lambda t, d: start + d, lambda t, d: -d + hour),
        *(lambda t, d: 0.25 * d, lambda t, d: d / 4, lambda t, d: d / hour, lambda t, d: d // hour),
        *(lambda t, d: d % hour, lambda t, d: abs(d), lambda t, d: d.days, lambda t, d: d.seconds),
        *(lambda t, d: d.microseconds, lambda t, d: d.total_seconds(), lambda t, d: d > hour),
        lambda t, d: t.day * hour,
    ]
    pairs = list(zip(TIMES, LENGTHS, strict=True))[:-1]
    assert_columns(
        {
            f"formula {i}": (f(frame["AT"], frame["FOR"]), [*(f(*pair) for pair in pairs), None])
            for i, f in enumerate(formulas)
        }
    )
    for mistake in (lambda t: t + 1, lambda t: t + t, lambda t: hour - t):
        with pytest.raises(TypeError, match="timedelta"):
            mistake(frame["AT"])


@pytest.mark.in_subset
def test_writing_matches_python(frame):
    at = frame["AT"]
    formats = ["%F %T.%f", "%y%m%d%j %I%p", "%a %A %b%B", "100%% 'o''clock' \"Y\\\" 年%H'%M", "-"]
    cases = {f: (at.strftime(f), each(lambda t, f=f: t.strftime(f), TIMES)) for f in formats}
    cases["default"] = at.strftime(), each(str, TIMES)
    cases["mask"] = (
        at.strftime('DD-MON-RR "at" HH24:MI:SS.FF3 Day'),
        each(lambda t: f"{t:%d-%b-%y}".upper() + f" at {t:%T.%f}"[:-3] + f" {t:%A}", TIMES),
    )
    assert_columns(cases)


@pytest.mark.in_subset
def test_reading_matches_python():
    def read(text, format_):
        try:
            return datetime.strptime(text, format_)
        except ValueError:
            return None

    samples = {
        "%d %b %y %I:%M%p": ["4 jul  69 12:05AM", "29 Feb 04 1:00pm", "29 Feb 05 1:00pm", "x"],
        "%Y%m%d %H%M%S.%f%z": [
            *("20040724 000523.5+04:00", "19991231 235959.000001-0330", "20240101 000000.0Z"),
            "20240101 240000.0Z",
        ],
        "%B (%Y) %j": ["March (2023) 60", "December (2024) 366", "May (0000) 1", ""],
    }
    frame = oml.push(pd.DataFrame(samples))
    assert_columns(
        {
            f: (oml.Datetime.strptime(frame[f], f, "coerce"), [read(text, f) for text in texts])
            for f, texts in samples.items()
        }
    )


def test_what_only_an_engine_would_read_is_refused(engine):
    good = ["2024-01-31 10:20:30", "2024-1-3 1:2:3", "0999-12-31 00:00:00"]
    bad = [
        *("infinity", "epoch", "2024-01-31 24:00:00", "2024-02-30 00:00:00", "2024/01/31 10:20:30"),
        *("12024-01-31 10:20:30", "0001-01-01 (BC) 00:00:00", " 2024-01-31 10:20:30"),
    ]
    series = oml.push(good + bad)
    expected = [datetime.strptime(text, "%Y-%m-%d %H:%M:%S") for text in good] + [None] * len(bad)
    cases = {
        "format": (oml.Datetime.strptime(series, "%F %T", "coerce"), expected),
        "iso": (series.astype(datetime, "coerce"), expected),
    }
    assert_columns(cases)
    texts = ["2024-01-31T10:20:30Z", "2024-01-31T10:20:30.5Z"]
    assert oml.Datetime(oml.push(texts)).pull() == list(map(datetime.fromisoformat, texts))


def test_two_columns_can_share_a_format(engine):
    texts = ["31/01/24", "01/02/24"]
    frame = oml.push(pd.DataFrame({"A": texts, "B": texts[::-1]}))
    first, second = (oml.Datetime.strptime(frame[n], "%d/%m/%y").strftime("%d/%m/%y") for n in "AB")
    assert_columns({"A": (first, texts), "B": (second, texts[::-1])})


def test_reading_by_a_mask_and_as_iso():
    series = oml.push(["14-Jul-05 20:01:01", "1-JAN-1950 0:0:0", None])
    assert oml.Datetime.strptime(series, format="DD-Mon-RR HH24:MI:SS").pull() == [
        *(datetime(2005, 7, 14, 20, 1, 1), datetime(1950, 1, 1), None)
    ]
    with pytest.raises(ValueError, match="holds '1-JAN-1950 0:0:0'"):
        oml.Datetime.strptime(series, "DD-Mon-YY HH24:MI:SS")
    for format_, message in (("%Q", "%Q"), ("YYYY-WW", "'WW'"), ("%d %d", "once"), ("%H %p", "%I")):
        with pytest.raises(ValueError, match=message):
            oml.Datetime.strptime(series, format_)
    for texts in (["2024-01-31", "2024-01-31T10:20:30.25"], ["2024-01-31 10:20+05:30"]):
        assert oml.Datetime(oml.push(texts)).pull() == list(map(datetime.fromisoformat, texts))


@pytest.mark.in_subset
def test_zones_and_dates():
    moment = datetime(2004, 7, 24, 0, 5, 23, tzinfo=timezone(timedelta(hours=4)))
    frame = oml.push([(moment, date(2004, 7, 1))]).rename(["ZONED", "DAY"])
    zoned, day, hour = frame["ZONED"], frame["DAY"], timedelta(hours=1)
    in_paris = moment.astimezone(ZoneInfo("Europe/Paris")).replace(tzinfo=None)
    assert_columns(
        {
            "text": (zoned.strftime(), [str(moment.astimezone(UTC))]),
            "later": (zoned + hour, [moment + hour]),
            "local": (zoned.in_zone("Europe/Paris"), [in_paris]),
            "utc": (zoned.tzinfo == UTC, [True]),
            "date": (day + hour, [datetime(2004, 7, 1, 1)]),
            "since": (day - "2004-06-29", [timedelta(2)]),
            "listed": (day.isin(["2004-07-01", date(2000, 1, 1)]), [True]),
        }
    )
    assert isinstance(zoned.tzinfo, oml.Timezone)
    assert (zoned.tzinfo.pull(), day.tzinfo.pull()) == ([UTC], [None])


def test_statistics_of_times_are_timestamps():
    series = oml.push([datetime(2020, 1, day) for day in (3, 2, 3)])
    described = series.describe()
    assert described.to_dict() == {"count": 3, "unique": 2, "top": series.max(), "freq": 2}
    assert type(described["top"]) is type(series.min()) is pd.Timestamp
