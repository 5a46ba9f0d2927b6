import gzip
import json
from concurrent.futures import ThreadPoolExecutor
from datetime import date, datetime

import openpyxl
import pytest

import oml
from oml.engines.files import ReadOptions, load_file

RECORDS = [
    {"id": "007", "a": 1, "A": 1.234, "x/~'y": True},
    {"A": 2, "a": 2**53 + 1, "id": "8", "big": 2**70 + 1, "tags": ["p"], "day": "2024-01-31"},
]
LINES = "\n".join(map(json.dumps, RECORDS))


@pytest.fixture
def workbook(load, tmp_path):
    def workbook(sheets, **options):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        book.save(tmp_path / "data.xlsx")
        return load(tmp_path / "data.xlsx", **options)

    return workbook


@pytest.mark.parametrize(
    "content",
    [
        *[LINES, json.dumps(RECORDS, indent=2), json.dumps(RECORDS).encode("utf-8-sig")],
        *[LINES.encode("utf-16"), gzip.compress(LINES.encode())],
    ],
    ids=["lines", "array", "utf-8 mark", "utf-16", "gzip"],
)
def test_json(read, content):
    loaded = read(content, "data.txt")
    assert loaded.names == ["id", "a", "A", "x/~'y", "big", "tags", "day"]
    assert loaded.rows == [
        ("007", 1, 1.234, True, None, None, None),
        ("8", 2**53 + 1, 2.0, None, str(2**70 + 1), '["p"]', date(2024, 1, 31)),
    ]


def test_json_records_keep_their_order(read):
    text = "".join(f'{{"n": {i}, "pad": "{"x" * 200}"}}\n' for i in range(100_000))
    assert [row[0] for row in read(text, "data.jsonl").rows] == list(range(100_000))


def test_workbook_cells(workbook):
    rows = [
        [],
        [None, "Customers"],
        [None, "id", "code", "day", "at", "x", "ok"],
        [None, 1, "007", date(2024, 1, 31), datetime(2024, 1, 31, 13, 5), 1.234, True],
        [],
        [None, "2", 8, "2024-02-01", datetime(2024, 2, 1), "#N/A", False],
    ]
    loaded = workbook({"Read me": [["Notes"], ["More"]], "Data": rows, "Empty": []})
    assert loaded.names == ["id", "code", "day", "at", "x", "ok"]
    assert loaded.types == ["BIGINT", "VARCHAR", "DATE", "TIMESTAMP", "DOUBLE", "BOOLEAN"]
    assert loaded.rows == [
        (1, "007", date(2024, 1, 31), datetime(2024, 1, 31, 13, 5), 1.234, True),
        (2, "8", date(2024, 2, 1), datetime(2024, 2, 1), None, False),
    ]


def test_several_sheets_need_a_choice(workbook):
    sheets = {"North": [["a", "b"], [1, 2]], "2024": [["a", "b"], [3, 4]]}
    with pytest.raises(ValueError, match="'North', '2024'.*--sheet North"):
        workbook(sheets)
    for sheet in ("2024", 2, "2"):
        assert workbook(sheets, sheet=sheet).rows == [(3, 4)]
    with pytest.raises(ValueError, match="no sheet 'South'"):
        workbook(sheets, sheet="South")


def test_workbook_errors_give_the_row_on_the_sheet(workbook):
    rows = [[], [], ["a", "b"], ["x", 1], [], ["y", 2], ["Total", 3]]
    with pytest.raises(ValueError, match="row 7 looks like a total"):
        workbook({"S": rows})
    assert workbook({"S": rows}, header_row=3, footer_rows=1).rows == [("x", 1), ("y", 2)]
    with pytest.raises(ValueError, match="row 2 .*Store it as text"):
        workbook({"S": [["id"], [2**53 + 3]]})


def test_a_pattern_reads_files_in_name_order(load, tmp_path):
    (tmp_path / "b.csv").write_text("Part two\nid;x;\n03;2,5;\n")
    (tmp_path / "a.csv").write_text("id,x\n1,1\n2,2\n")
    assert load(tmp_path / "*.csv").rows == [("1", 1), ("2", 2), ("03", 2.5)]
    (tmp_path / "c.csv").write_text("id,x\n4,1\n5,oops\n")
    with pytest.raises(ValueError, match="c.csv: line 3, column 'x'"):
        load(tmp_path / "*.csv")
    (tmp_path / "c.csv").write_text("id,y\n4,1\n")
    with pytest.raises(ValueError, match="c.csv: column 2 is 'y', but 'x' in .*a.csv"):
        load(tmp_path / "*.csv")


def test_footers_are_cut_from_each_file(load, tmp_path):
    for n in (1, 2):
        (tmp_path / f"{n}.csv").write_text(f"a,b\nx,{n}\nTotal,{n}\n")
    assert load(tmp_path / "*.csv", footer_rows=1).rows == [("x", 1), ("x", 2)]


def test_a_path_is_never_sql_or_a_pattern(read, tmp_path):
    (tmp_path / "it's 1 顧客.csv").write_text("a\n1\n2\n")
    assert read("a\n1\n3\n", "it's [1] 顧客.csv").rows == [(1,), (3,)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", b"\n\n", "it is empty"),
        ("a.jsonl", b"", "it is empty"),
        ("a.csv", bytes(range(256)) * 9, "not text"),
        ("a.xlsx", b"PK\x03\x04 cut short", "cannot be opened as a workbook"),
        ("a.xls", b"<html><table>", "HTML"),
        ("a.csv.gz", gzip.compress(b"a,b\n1,2\n")[:-9], "cannot be read"),
        ("a.jsonl", b'{"a": 1}\n\n{"a": }\n', "line 3 is not valid JSON"),
        ("a.json", b"[1, 2]", "not an object"),
        ("a.csv", b"a," * 10_001, "limit is 10,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unreadable_files(read, name, content, message):
    with pytest.raises(ValueError, match=f"{name}: .*{message}"):
        read(content, name)


def test_gzip_under_another_name_is_refused(load, tmp_path):
    (tmp_path / "a.csv").write_bytes(gzip.compress(b"a,b\n1,2\n", mtime=0))
    with pytest.raises(ValueError, match="must end in .gz"):
        load(tmp_path / "a.csv")


def test_no_file(load, tmp_path):
    with pytest.raises(FileNotFoundError, match="absent.csv"):
        load(tmp_path / "absent.csv")
    with pytest.raises(ValueError, match="is a folder"):
        load(tmp_path)


@pytest.mark.parametrize(
    "options",
    [
        *[{"encoding": "klingon"}, {"delimiter": ";;"}, {"decimal": "x"}, {"date_order": "dym"}],
        *[{"sheet": 0}, {"header_row": -1}, {"footer_rows": True}, {"text_columns": [1]}],
    ],
    ids=str,
)
def test_invalid_options(options):
    with pytest.raises(ValueError, match=f"{next(iter(options))}= .* must be"):
        ReadOptions(**options)


def test_an_option_is_never_ignored(read, workbook):
    with pytest.raises(ValueError, match="--sheet.* does not apply to a CSV file"):
        read("a\n1\n", sheet=1)
    with pytest.raises(ValueError, match="--header-row.* does not apply to a JSON file"):
        read(LINES, header_row=0)
    with pytest.raises(ValueError, match="--encoding.* does not apply to a workbook"):
        workbook({"S": [["a"], [1]]}, encoding="utf-8")
    with pytest.raises(ValueError, match="names 'b', which is not one of its columns: 'a'"):
        read("a\n1\n", text_columns=["b"])


def test_threads_read_side_by_side(database, tmp_path):
    def total(n):
        path = tmp_path / f"{n}.csv"
        path.write_text("a,b\n" + f"{n},x\n" * 100 + " \n" * (n % 2))
        with database.cursor() as cursor:
            load_file(cursor, str(path), f"t{n}", ReadOptions())
            found = cursor.execute(f"SELECT sum(c0) FROM t{n}").fetchall()
            cursor.execute(f"DROP TABLE t{n}")
        return found[0][0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(total, range(8))) == [100 * n for n in range(8)]


def test_gzip_is_known_by_its_name_in_any_case(duckdb_engine, tmp_path):
    (tmp_path / "A.CSV.GZ").write_bytes(gzip.compress(b"a,b\n1,2\n"))
    assert oml.read(tmp_path / "A.CSV.GZ").pull(aslist=True) == [(1, 2)]
