import gzip
from datetime import date

import pytest

CLEAN = "id,name,amount,day\n007,Zoë,1234.5,2024-01-31\n008,Ann,,2024-02-01\n009,Bo,-2,2024-02-02\n"
ROWS = [
    ("007", "Zoë", 1234.5, date(2024, 1, 31)),
    ("008", "Ann", None, date(2024, 2, 1)),
    ("009", "Bo", -2.0, date(2024, 2, 2)),
]
HEADER, BODY = CLEAN.split("\n", 1)
SPELLINGS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";").replace(".", ","),
    "tabs": CLEAN.replace(",", "\t"),
    "pipes": CLEAN.replace(",", "|"),
    "sep line": "sep=:\n" + CLEAN.replace(",", ":"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no last line end": CLEAN.strip(),
    "title": "Customers\n\n" + CLEAN,
    "title with commas": "Customers, north, 2024\n" + CLEAN,
    "title with a quote": '"Best" customers\n' + CLEAN,
    "title of two lines": '"Customers\n2024",,,\n' + CLEAN,
    "padded title": "Customers,,,\n,,,\n" + CLEAN,
    "export details": "Exported:,2024-03-01\nBy:,Ann\n\n" + CLEAN,
    "group names": "Who,,Sale,\n" + CLEAN,
    "empty rows": "\n" + CLEAN.replace("\n008", "\n\n,,,\n  \n008") + ",,,\n\n",
    "padding columns": "".join(f",{line},,\n" for line in CLEAN.splitlines()),
    "delimiter after header": f"{HEADER},\n{BODY}",
    "delimiter after rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes": '"' + CLEAN.strip().replace(",", '","').replace("\n", '"\n"') + '"',
    "spaces before quotes": CLEAN.replace("Zoë", '  "Zoë"'),
    "separate accents": CLEAN.replace("ë", "e\u0308"),
    "utf-8 mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 big endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "cp1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip of utf-16": gzip.compress(CLEAN.encode("utf-16")),
}


@pytest.mark.parametrize("content", SPELLINGS.values(), ids=SPELLINGS)
def test_every_spelling_gives_the_clean_table(read, content):
    loaded = read(content)
    assert loaded.names == ["id", "name", "amount", "day"]
    assert loaded.types == ["VARCHAR", "VARCHAR", "DOUBLE", "DATE"]
    assert loaded.rows == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "cp932", "utf-16"])
@pytest.mark.parametrize("copies", [1, 9000])
def test_japanese(read, encoding, copies):
    loaded = read(("氏名,都市\n" + "山田 太郎,東京\n髙橋 花子,大阪\n" * copies).encode(encoding))
    assert loaded.names == ["氏名", "都市"]
    assert loaded.rows == [("山田 太郎", "東京"), ("髙橋 花子", "大阪")] * copies


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_first_accent_comes_late(read, encoding):
    text = "name,n\n" + "Ann,1\n" * 50_000 + "José,2\n"
    assert read(text.encode(encoding)).rows[-1] == ("José", 2)


@pytest.mark.parametrize(
    ("word", "legacy"),
    [
        *((word, "cp1252") for word in ("São", "£5x", "Öl", "Müller", "d’Or", "Ação")),
        *((word, "cp932") for word in ("はい", "北海道", "山田太郎")),
    ],
)
def test_one_word_beyond_ascii(read, word, legacy):
    text = f"id,{word}\n" + "".join(f"{i},{i % 7}\n" for i in range(500))
    for encoding in ("utf-8", legacy):
        assert read(text.encode(encoding)).names == ["id", word]


def test_named_encoding(read):
    content = "city,n\nŁódź,1\n".encode("cp1250")
    assert read(content, encoding="cp1250").rows == [("Łódź", 1)]
    with pytest.raises(ValueError, match="not valid text.*--encoding"):
        read(content, encoding="utf-8")


def test_names_are_trimmed_and_made_distinct(read):
    loaded = read(' a ,A,a,,a_2,"it\'s ""x"""\n1,2,3,4,5,6\n')
    assert loaded.names == ["a", "A", "a_3", "column4", "a_2", 'it\'s "x"']
    assert loaded.rows == [(1, 2, 3, 4, 5, 6)]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        (",x\n0,a\n1,b\n", ["column1", "x"]),
        ("country,2020,2021\nFiji,1,2\n", ["country", "2020", "2021"]),
        ("0,1,2\n5,6,7\n", ["0", "1", "2"]),
        ("name\nAnn\nBo\n", ["name"]),
        ("a,b\n", ["a", "b"]),
    ],
    ids=["index", "years", "positions", "one column", "no rows"],
)
def test_unusual_headers(read, text, names):
    loaded = read(text)
    assert (loaded.names, len(loaded.rows)) == (names, text.count("\n") - 1)


def test_a_missing_header_is_refused_until_stated(read):
    text = "1,Ann,2.5\n2,Bo,3.5\n"
    with pytest.raises(ValueError, match="line 1 looks like data.*header_row=0"):
        read(text)
    loaded = read(text, header_row=0)
    assert loaded.names == ["column1", "column2", "column3"]
    assert loaded.rows == [(1, "Ann", 2.5), (2, "Bo", 3.5)]


def test_header_row_counts_lines(read):
    assert read("x,y\n\na,b\nc,d\n", header_row=3).rows == [("c", "d")]
    with pytest.raises(ValueError, match="names an empty line"):
        read("x,y\n\na,b\n", header_row=2)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
def test_quoted_line_breaks(read, end):
    text = 'n,note\n1,"a\nb, ""c"""\n2,d\n3,"e\nf"\n'.replace("\n", end)
    assert read(text).rows == [(1, 'a\nb, "c"'), (2, "d"), (3, "e\nf")]


@pytest.mark.parametrize("row", ["3,x", "3,x,y,z", "3,Lee, Ann,"])
def test_a_ragged_row_is_refused_with_its_line(read, row):
    text = 'a,b,c\n1,"x\ny",z\n\n' + row + "\n" + "4,x,y\n" * 9
    with pytest.raises(ValueError, match="data.csv: line 5 has . fields where the table has 3"):
        read(text)


def test_an_open_quote_never_swallows_rows(read):
    with pytest.raises(ValueError, match="line 3 has a quoted value that does not end"):
        read('a,b\n1,x\n2,"y\n3,z\n')


@pytest.mark.parametrize(
    ("footer", "n_rows"),
    [
        ("Total,,1232.5,\n", 1),
        (",合計,1232.5,\n", 1),
        ("\n3 rows selected.\n", 1),
        ("Source: our shop,,,\n", 1),
        ("Total,,1232.5,\n,,,\nSource: our shop,,,\n", 2),
        (",,1232.5,\n", 1),
    ],
)
def test_a_footer_is_refused_until_stated(read, footer, n_rows):
    with pytest.raises(ValueError, match=f"line [56] .*footer_rows={n_rows} "):
        read(CLEAN + footer)
    assert read(CLEAN + footer, footer_rows=n_rows).rows == ROWS


def test_a_last_row_named_total_can_be_data(read):
    assert read("firm,n\nShell,1\nTotal,2\n", footer_rows=0).rows == [("Shell", 1), ("Total", 2)]


def test_sparse_last_rows_are_data(read):
    assert read("name,n\nAnn Lee,1\nBo Li,2\nCy Wu,\n").rows[-1] == ("Cy Wu", None)
    assert read("id,n\n1,5\n2,6\n,7\n").rows[-1] == (None, 7)


def test_rows_keep_their_order(read):
    assert read("n\n" + "".join(f"{i}\n" for i in range(300_000))).rows == [
        (i,) for i in range(300_000)
    ]
