"""Sort every staged cell into a kind, by its spelling."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field

from oml.engines.files.options import ReadOptions, option, shown
from oml.engines.files.samples import WHOLE
from oml.engines.files.staging import Stage, literal, tidy, tidy_sql

YES_NO = (("yes", "no"), ("y", "n"), ("ja", "nein"), ("oui", "non"))

# Never a real value, so missing in text as well.
_NULL = r"NULL|\\N|#N/A|#DIV/0!|#VALUE!|#REF!|#NAME\?|#NUM!|#NULL!|#NV|#WERT!"
# Missing among numbers, dates and yes/no, but NA is also Namibia and None a category.
_GAP = r"(?i:na|n/a|n\.a\.|<na>|nan|nat|null)|None|[-–—?.]|--"

UNIT = r"[$€£¥₹₩円%]|USD|EUR|GBP|JPY|CHF|kg|km|cm|mm|lbs?"
LONG = r"^[^0-9.,]*[1-9](\d{15}|\d{0,2}([,. ']\d{3}){5})"  # 16 or more whole digits
_EXPONENT = r"([eE][-+]?\d{1,3})?"
_WHOLE = r"(0|[1-9]\d*|[1-9]\d{0,2}([ ']\d{3})+)"


def _amount(digits: str) -> str:
    """A number with its sign and unit, in any of their usual places."""
    before, after = f"(({UNIT}) ?)?", f"( ?({UNIT}))?"
    body = f"({digits}){after}"
    return rf"[-+]?{before}{body}|{before}-{body}|{before}{body}-|{before}\({before}{body}\)"


def _decimal(mark: str, group: str) -> str:
    grouped = rf"[1-9]\d{{0,2}}([{group}]\d{{2,3}})*[{group}]\d{{3}}"
    return rf"{_WHOLE}?[{mark}]\d+{_EXPONENT}|{grouped}([{mark}]\d+)?"


MONTH = (
    "(?i:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
_YEAR = r"(?:\d{4}|\d\d)"
CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[AaPp][Mm])?"
ZONE = r"Z|UTC|GMT|[-+]\d\d(?::?\d\d)?"
_TIME = rf"((T|,? +){CLOCK}( ?({ZONE}))?)?"

# The first pattern that matches names the kind.
_FIGURES = {
    "gap": "0000-00-00( 00:00:00)?",
    "code": r"0\d+(\.\d+)?|\+\d{8,}",
    "integer": _amount(_WHOLE),
    "point_or_thousands": _amount(r"[1-9]\d{0,2}\.\d{3}"),
    "comma_or_thousands": _amount(r"[1-9]\d{0,2},\d{3}"),
    "point": _amount(_decimal(".", ",") + r"|0\.|[1-9]\d*\."),
    "comma": _amount(_decimal(",", ".")),
    "float": r"[-+]?(\d[eE][-+]?\d{1,3}|\d+[eE][-+]\d{1,3})",
    "iso_date": r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d:\d\d(\.\d+)?(Z|[-+]\d\d(:\d\d)?)?)?",
    "date": rf"(\d{{4}}[-/.年]\d\d?[-/.月]\d\d?日?|\d\d?\.\d\d?\.\d{{4}}"
    rf"|\d\d?\.?[- /]?{MONTH}\.?,?[- /]?{_YEAR}|{MONTH}\.?[- ]\d\d?(,? |-){_YEAR}){_TIME}",
    "unordered_date": rf"(\d\d?/\d\d?/{_YEAR}|\d\d?-\d\d?-{_YEAR}|\d\d\.\d\d\.\d\d){_TIME}",
}
_FIGURE_START = rf"^([-+(., ]|{UNIT}|{MONTH})*\d"
_WORDS = {
    "null": _NULL,
    "gap": _GAP,
    "boolean": "(?i)true|false",
    "yes_no": "(?i)" + "|".join(word for pair in YES_NO for word in pair),
    "infinity": "(?i)[-+]?inf(inity)?",
}
DATES = frozenset({"iso_date", "date", "unordered_date"})
MISSING = frozenset({"null", "gap"})
NUMBERS = frozenset(_FIGURES.keys() - DATES - MISSING | {"infinity"})


def matches(cell: str, pattern: str) -> str:
    return f"regexp_full_match({cell}, {literal(pattern)})"


def narrow_sql(cell: str) -> str:
    """With full-width digits and typographic signs as their ASCII forms."""
    wide, ascii_ = "０１２３４５６７８９．，－＋％￥／：−–’\u202f", "0123456789.,-+%¥/:--' "
    narrowed = f"translate({cell}, {literal(wide)}, {literal(ascii_)})"
    return f"if(strlen({cell}) = length({cell}), {cell}, {narrowed})"


def _one_of(cell: str, texts: Collection[str]) -> str:
    return f"{cell} IN ({', '.join(map(literal, sorted(texts)))})" if texts else "false"


def _with_kinds(cells: str, missing: Collection[str]) -> str:
    """Add `text`, `figure` and `kind` to a query that has the column `cell`."""
    words, figures = (
        " ".join(f"WHEN {matches(cell, pattern)} THEN '{kind}'" for kind, pattern in kinds.items())
        for cell, kinds in (("text", _WORDS), ("figure", _FIGURES))
    )
    return f"""SELECT *, CASE WHEN text IS NULL OR {_one_of("text", missing)} THEN 'null'
            WHEN NOT regexp_matches(figure, {literal(_FIGURE_START)})
                THEN CASE {words} ELSE 'text' END
            {figures} ELSE 'text' END AS kind
        FROM (SELECT *, {narrow_sql("text")} AS figure
            FROM (SELECT *, {tidy_sql("cell")} AS text FROM ({cells})))"""


@dataclass
class Column:
    """What is known about one staged column."""

    stage: Stage
    options: ReadOptions
    index: int
    name: str
    counts: Counter[str] = field(default_factory=Counter)  # Cells of each kind.
    # For each kind: the spellings of a word, the units of a number, the parts of a date.
    details: dict[str, Counter[str]] = field(default_factory=dict)
    untidy: bool = False
    decorated: bool = False  # A number has more than digits, marks, an exponent and a minus.
    has_commas: bool = False
    has_long: bool = False
    fractions: set[str] = field(default_factory=set)  # Decimal marks that would give a fraction.

    def count(self, kinds: Collection[str]) -> int:
        return sum(self.counts[kind] for kind in kinds)

    def detail(self, kinds: Collection[str]) -> Counter[str]:
        return sum((self.details.get(kind, Counter()) for kind in kinds), Counter())

    @property
    def is_staged_as_numbers(self) -> bool:
        return self.index in self.stage.numbers

    def text(self, missing: Collection[str] = MISSING) -> str:
        """SQL for the tidy cell, and NULL for these kinds of missing value."""
        cell = tidy_sql(f"c{self.index}") if self.untidy else f"c{self.index}"
        spellings = self.detail(missing).keys() - {""}
        return f"if({_one_of(cell, spellings)}, NULL, {cell})" if spellings else cell

    def select(self, expressions: str, where: str = "true") -> tuple:
        """Aggregates over the distinct cells: `text`, `figure`, `kind` and their count `n`."""
        cells = (
            f"SELECT c{self.index} AS cell, count(*) AS n, min(rowid) AS first_row "
            f"FROM {self.stage.table} GROUP BY cell"
        )
        sorted_cells = _with_kinds(cells, _missing(self.options))
        return self.stage.query(f"SELECT {expressions} FROM ({sorted_cells}) WHERE {where}")[0]

    def refusal(self, where: str, problem: str, *advice: str) -> ValueError:
        """An error about the first cell that meets a condition."""
        row_id, text = self.select("min(first_row), arg_min(text, first_row)", where)
        earlier = f"SELECT count(*) FROM {self.stage.table} WHERE rowid < {row_id}"
        ((row,),) = self.stage.query(earlier)
        part = next(part for part in reversed(self.stage.parts) if part.first_row <= row)
        keep = f"keep the column as text with {option('text_columns', self.name)}"
        return ValueError(
            f"{part.path}: {part.place(row - part.first_row)}, column {shown(self.name)}: "
            f"{shown(text)} {problem}. {', or '.join((*advice, keep))}."
        )


def of_kind(kinds: Collection[str]) -> str:
    return _one_of("kind", kinds)


def _missing(options: ReadOptions) -> list[str]:
    return [tidy(text) for text in options.missing]


def _stand_in(cell: str, missing: Collection[str]) -> str:
    """A fixed cell of the same kind for the commonest spellings, else the cell itself.

    Few distinct cells are then left to sort, which makes looking at every row affordable.
    """

    def first_of(patterns: dict[str, str]) -> str:
        cases = (
            f"WHEN {matches(cell, pattern)} THEN {cell if fixed in missing else literal(fixed)}"
            for fixed, pattern in patterns.items()
        )
        return f"CASE {' '.join(cases)} ELSE {cell} END"

    def with_mark(mark: str) -> str:
        not_three = r"[1-9]\d?|0[1-9]|\d{3,}[1-9]\d*"
        fraction = rf"(0|[1-9]\d{{3,14}})[{mark}]0*[1-9]\d*|[1-9]\d{{0,2}}[{mark}]({not_three})"
        patterns = {
            f"0{mark}5": f"-?({fraction})",
            f"1{mark}234": rf"-?[1-9]\d{{0,2}}[{mark}](\d\d[1-9]|\d[1-9]0|[1-9]00)",
            f"1{mark}0": rf"{WHOLE}[{mark}]00?",
        }
        return first_of(patterns)

    others = {
        "1": WHOLE,
        "01": r"0\d+",
        "x": r"[0-9a-f-]{16,}[a-df][0-9a-f-]*",  # A hash or a UUID.
        "2000-01-01 00:00:00": r"[12]\d{3}-\d\d-\d\d[T ]\d\d:\d\d:\d\d",
    }
    # Ids and sentences: too long for a word with a meaning, or ending in a digit.
    text = first_of({"x": r"[ -~]{9,}[!-~]|[ -~]*\d"})
    return f"""CASE WHEN ascii({cell}) >= ascii('A')
            THEN if(strlen({cell}) < 6 OR regexp_matches({cell}, {literal(_FIGURE_START)}),
                {cell}, {text})
        WHEN contains({cell}, '.') THEN {with_mark(".")}
        WHEN contains({cell}, ',') THEN {with_mark(",")} ELSE {first_of(others)} END"""


def _counted_cells(stage: Stage) -> str:
    """A query for the cells `v` of the column `name`, each of which stands for `n` rows."""

    def unpivoted(indexes: Collection[int]) -> str:
        # One expression over unpivoted cells: planning one for each column takes quadratic time.
        columns = f"SELECT {', '.join(f'c{i}' for i in indexes)} FROM {stage.table}"
        return f"(UNPIVOT ({columns}) ON COLUMNS(*) INTO NAME name VALUE v)"

    parts = []
    if varied := set(range(len(stage.names))) - stage.repetitive - stage.numbers.keys():
        parts.append(f"SELECT name, v, 1 AS n FROM {unpivoted(varied)}")
    if stage.repetitive:
        cells = unpivoted(stage.repetitive)
        parts.append(f"SELECT name, v, count(*) AS n FROM {cells} GROUP BY ALL")
    if stage.numbers:
        names = f"unnest({[f'c{i}' for i in stage.numbers]}) AS name"
        examples = [spelling.example for spelling in stage.numbers.values()]
        parts.append(f"SELECT {names}, unnest({examples}) AS v, 1 AS n")
        parts.append(f"SELECT {names}, unnest(unusual), 1 FROM {stage.table} WHERE unusual NOTNULL")
    return " UNION ALL ".join(parts)


def survey(stage: Stage, names: list[str], options: ReadOptions) -> list[Column]:
    """Count the kinds of cell in every column, in one pass over all rows."""
    missing = _missing(options)
    cells = f"""SELECT name, sum(n) AS n,
            if({_one_of("v", missing)}, v, {_stand_in("v", missing)}) AS cell
        FROM ({_counted_cells(stage)}) WHERE v <> '' GROUP BY name, cell"""
    bare = matches("text", r"-?[0-9.,]+" + _EXPONENT)
    fraction = "regexp_matches(figure, '[{}]0*[1-9]|[0-9][eE][-+0-9]')"

    def any_number(condition: str) -> str:
        return f"bool_or(if({of_kind(NUMBERS - {'infinity'})}, {condition}, false))"

    found = stage.query(
        f"""SELECT name, kind,
            CASE WHEN {of_kind(_WORDS)} THEN coalesce(text, '')
                WHEN {of_kind(NUMBERS)} THEN regexp_extract(figure, {literal(UNIT)})
                WHEN kind = 'text' OR NOT contains(figure, ':') THEN ''
                WHEN {matches("figure", f".*{CLOCK} ?({ZONE})")} THEN 'zone'
                ELSE 'time' END AS detail,
            sum(n), bool_or(text IS DISTINCT FROM cell),
            {any_number(f"NOT {bare}")}, {any_number("contains(figure, ',')")},
            {any_number(fraction.format("."))}, {any_number(fraction.format(","))},
            {any_number(f"regexp_matches(figure, {literal(LONG)})")}
        FROM ({_with_kinds(cells, missing)}) GROUP BY ALL"""
    )
    columns = [Column(stage, options, index, name) for index, name in enumerate(names)]
    for name, kind, detail, n, untidy, decorated, commas, point, comma, long in found:
        column = columns[int(name[1:])]
        column.counts[kind] += n
        column.details.setdefault(kind, Counter())[detail] += n
        column.untidy |= untidy
        column.decorated |= decorated
        column.has_commas |= commas
        column.has_long |= long
        column.fractions.update("." * point + "," * comma)
    return columns
