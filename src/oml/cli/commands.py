"""The commands that take a user's own data."""

import json
import math
import sys
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import oml
from oml.cli.inputs import (
    FILE_SUFFIXES,
    Data,
    Reader,
    check_model_and_page,
    check_outputs,
    with_reader,
)
from oml.progress import Progress

Target = Annotated[str, Option(metavar="COLUMN", help="The column with the actual class.")]
CaseId = Annotated[str | None, Option("--id", help="The column that identifies a row.")]
ModelFile = Annotated[Path, Option(help="A model file, from `oml fit`.")]
OutFile = Annotated[Path, Option(help="The file to write: .csv or .parquet.")]
Positive = Annotated[str | None, Option(help="The class to find, if not 1, true or yes.")]
ReportFile = Annotated[Path | None, Option(help="Also write the report as one HTML page.")]
AsJson = Annotated[bool, Option("--json", help="Print only the metrics, as JSON.")]
Kept = Annotated[
    list[str] | None, Option(metavar="COLUMN", help="A column to carry along. Repeat for more.")
]

_ALGORITHMS = ("rf",)


@with_reader
def fit(
    reader: Reader,
    data: Data,
    target: Target,
    model: Annotated[Path, Option(help="The model file to write.")],
    case_id: CaseId = None,
    drop: Annotated[
        list[str] | None,
        Option(metavar="COLUMN", help="A column that is no predictor. Repeat for more."),
    ] = None,
    algorithm: Annotated[str, Option(help="rf: a random forest.")] = "rf",
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="K=V", help="A setting, as RFOR_NUM_TREES=50. Repeat for more."),
    ] = None,
    holdout: Annotated[float, Option(help="The share of the rows to judge the model on.")] = 0.25,
    refit: Annotated[
        bool, Option("--refit", help="After judging it, train again on all rows, and save that.")
    ] = False,
    positive: Positive = None,
    report: ReportFile = None,
    as_json: AsJson = False,
) -> None:
    """Train a model, and report on rows that it did not see."""
    if algorithm.lower() not in _ALGORITHMS:
        raise ValueError(f"--algorithm must be {' or '.join(_ALGORITHMS)}; got {algorithm!r}.")
    if not 0 < holdout < 1:
        raise ValueError(f"--holdout must be between 0 and 1; got {holdout}.")
    check_outputs([model, report], [data])
    check_model_and_page(model, report)
    trained = getattr(oml, algorithm.lower())().set_params(**dict(map(_setting, settings or ())))
    frame = reader.open(data)
    target, case_id = frame._spelt(target), case_id and frame._spelt(case_id)
    frame = frame.drop([n for n in map(frame._spelt, drop or ()) if n not in (target, case_id)])
    if case_id == target:
        raise ValueError(f"{target!r} cannot be both --target and --id.")
    train, test = frame.split((1 - holdout, holdout), hash_cols=case_id)
    with _collected_warnings() as raised:
        trained.fit(train, target, case_id=case_id)
        with Progress("Evaluating"):
            result = trained.evaluate(test, target, positive=positive)
        if refit:
            trained.fit(frame, target, case_id=case_id)
        # The report has some of them already.
        raised[:] = [w for w in raised if as_json or str(w.message) not in result.warnings]
    trained.save(model)
    _show(result, report, as_json)
    seen = int(dict(trained.global_stats.pull(aslist=True))["NUM_ROWS"])
    judged = f"{result.metrics['rows']:,.0f} held-out rows"
    print(
        f"Saved {model}, trained again on all {seen:,} rows. The figures are those of a model "
        f"trained without the {judged}."
        if refit
        else f"Saved {model}, trained on {seen:,} rows. The figures are for {judged}, which it "
        "did not see; --refit saves a model trained on all rows.",
        file=sys.stderr if as_json else sys.stdout,
    )


@with_reader
def evaluate(
    reader: Reader,
    data: Data,
    target: Target,
    model: Annotated[Path | None, Option(help="A model file to score the rows with.")] = None,
    score: Annotated[str | None, Option(help="A column of scores, from any model.")] = None,
    prediction: Annotated[str | None, Option(help="A column of predicted values.")] = None,
    positive: Positive = None,
    threshold: Annotated[
        float | None, Option(help="A row is positive when its score is above this. [default: 0.5]")
    ] = None,
    weight: Annotated[str | None, Option(help="A column of row weights.")] = None,
    by: Annotated[str | None, Option(help="A column whose values are segments.")] = None,
    case_id: CaseId = None,
    report: ReportFile = None,
    as_json: AsJson = False,
) -> None:
    """Report how good a model, or a column of scores, is."""
    if (model is None) == (score is None and prediction is None):
        raise ValueError("Give either --model, or --score or --prediction.")
    check_outputs([report], [data, model])
    check_model_and_page(None, report)
    trained = model and oml.load_model(model)
    frame = reader.open(data, like=trained)
    columns = {"score": score, "prediction": prediction, "weight": weight, "by": by}
    options: dict[str, Any] = {
        option: frame._spelt(name)
        for option, name in (columns | {"case_id": case_id}).items()
        if name is not None
    }
    if threshold is not None:
        options["threshold"] = threshold
    judge = trained.evaluate if trained else oml.evaluate
    with Progress("Evaluating"):
        result = judge(frame, frame._spelt(target), positive=positive, **options)
    _show(result, report, as_json)
    if as_json:
        for sentence in result.warnings:
            warnings.warn(sentence, stacklevel=1)


@with_reader
def score(reader: Reader, data: Data, model: ModelFile, out: OutFile, keep: Kept = None) -> None:
    """Write each row with its prediction and probabilities. All columns stay, unless --keep."""
    check_outputs([out], [data, model])
    write, trained = _writer(out), oml.load_model(model)
    frame = reader.open(data, like=trained)
    kept = frame[[frame._spelt(name) for name in keep]] if keep else frame
    with _collected_warnings(), Progress("Scoring"):
        for sentence in trained.check(frame):
            warnings.warn(sentence, stacklevel=1)
        write(trained.predict(frame, kept).concat(trained.predict_proba(frame)), out)
    print(f"Wrote {len(frame):,} scored rows to {out}.")


@with_reader
def campaign(
    reader: Reader,
    data: Data,
    model: ModelFile,
    case_id: Annotated[str, Option("--id", help="The column that identifies a customer.")],
    out: OutFile,
    top: Annotated[int | None, Option(help="The most rows to list.")] = None,
    budget: Annotated[float | None, Option(help="What may be spent; needs --cost.")] = None,
    cost: Annotated[float | None, Option(help="What one contact costs.")] = None,
    value: Annotated[
        str | None,
        Option(help="What a response is worth, or a column of that. Lists only profitable rows."),
    ] = None,
    exclude: Annotated[
        str | None, Option(help="A file or table with the ids not to contact, under the same name.")
    ] = None,
    control: Annotated[float | None, Option(help="The share to hold back, as 0.1.")] = None,
    reasons: Annotated[int | None, Option(help="How many reasons to give for each row.")] = None,
    positive: Positive = None,
    include_positive: Annotated[
        bool, Option("--include-positive", help="Also list rows whose target is already positive.")
    ] = False,
    keep: Kept = None,
    seed: Annotated[int, Option(help="Another seed draws another control group.")] = 12345,
) -> None:
    """Write the list of whom to contact, best first."""
    check_outputs([out], [data, model, exclude])
    write, trained = _writer(out), oml.load_model(model)
    frame = reader.open(data, like=trained)
    case_id = frame._spelt(case_id)
    with Progress("Ranking"):
        contacts = oml.campaign(
            frame,
            trained,
            case_id,
            top=top,
            budget=budget,
            cost=cost,
            value=value and _number_or_column(value, frame),
            exclude=exclude and _excluded_ids(exclude, case_id),
            control=control,
            reasons=reasons,
            positive=positive,
            include_positive=include_positive,
            supplemental_cols=[frame._spelt(name) for name in keep or ()],
            seed=seed,
        ).materialize()
        write(contacts, out)
    sizes = Counter(dict(contacts.crosstab("GROUP").pull(aslist=True)))
    print(f"Wrote {out}: {sizes['contact']:,} to contact, {sizes['control']:,} held back.")
    if not sizes and value is not None:
        print("No row that is left has an expected profit above 0.")


@with_reader
def load(
    reader: Reader,
    paths: Annotated[list[Path], Argument(help="Files, or folders of files.")],
    schema: Annotated[str | None, Option(help="The schema to put the tables in.")] = None,
    append: Annotated[bool, Option("--append", help="Add to tables that exist.")] = False,
) -> None:
    """Store each file as a table, named after the file."""
    from oml.core.tables import checked

    files = [file for path in paths for file in (_data_files(path) if path.is_dir() else [path])]
    tables = {file: Path(file.name.removesuffix(".gz")).stem for file in files}
    names = [*tables.values(), *oml.sync(schema, regex_match=True, table="")]
    counts = Counter(map(str.casefold, names))
    for file, table in tables.items():
        if counts[table.casefold()] > 1 and not append:
            raise ValueError(f"The table {table!r}, for {file}, is taken. --append adds to it.")
    # A file that cannot be read or stored stops the command before any table is made.
    frames = {file: reader.open(str(file.absolute())) for file in tables}
    for file, table in tables.items():
        frame = frames[file]
        checked(frame._engine, frame._query, frame._names, table, schema, append)
    for file, table in tables.items():
        with Progress(f"Storing {table}"):
            oml.create(frames[file], table, append=append, schema=schema)
        print(f"{'.'.join(filter(None, (schema, table)))}: {len(frames[file]):,} rows from {file}")


def _data_files(folder: Path) -> list[Path]:
    files = [
        file
        for file in sorted(folder.iterdir())
        if file.suffix.lower() in FILE_SUFFIXES and not file.name.startswith((".", "~$"))
    ]
    if not files:
        raise ValueError(f"The folder {folder} holds no data files.")
    return files


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise ValueError(f"--set takes NAME=VALUE; got {text!r}.")
    return name, value


def _number_or_column(text: str, frame: Any) -> float | str:
    try:
        return float(text)
    except ValueError:
        return frame._spelt(text)


def _excluded_ids(source: str, case_id: str) -> Any:
    try:
        listed = Reader({}).open(source)
        return listed[listed._spelt(case_id)]
    except ValueError as error:
        raise ValueError(
            f"--exclude is read with no options; save it with the one column {case_id!r}. {error}"
        ) from error


def _writer(path: Path) -> Callable[[Any, Path], None]:
    writers = {".csv": oml.DataFrame.to_csv, ".parquet": oml.DataFrame.to_parquet}
    if path.suffix.lower() not in writers:
        raise ValueError(f"--out must end in .csv or .parquet; got {path}.")
    return writers[path.suffix.lower()]


@contextmanager
def _collected_warnings() -> Iterator[list[warnings.WarningMessage]]:
    """Holds warnings back, and then gives each sentence once."""
    with warnings.catch_warnings(record=True) as raised:
        yield raised
    for sentence in dict.fromkeys(str(warning.message) for warning in raised):
        warnings.warn(sentence, stacklevel=1)


def _show(result: Any, page: Path | None, as_json: bool) -> None:
    if page is not None:
        result.to_html(page)
    if as_json:
        metrics = {name: n if math.isfinite(n) else None for name, n in result.metrics.items()}
        print(json.dumps(metrics, indent=2))
    else:
        print(result, *([f"Wrote the report to {page}."] if page else []), sep="\n\n")
