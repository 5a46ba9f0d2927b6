"""The home-theater use case, from end to end."""

from pathlib import Path
from typing import Annotated

from typer import Option

import oml
from oml.cli.inputs import Dsn

_ID, _TARGET = "CUST_ID", "HOME_THEATER_PACKAGE"
# The other columns of the SH data follow from age, which gives the target away.
_SH_PREDICTORS = ["EDUCATION", "OCCUPATION", "HOUSEHOLD_SIZE"]
_COST, _VALUE = 5, 12


def demo(
    data: Annotated[
        Path | None,
        Option(help="The folder of Oracle's SH sample files. By default, made-up data."),
    ] = None,
    out: Annotated[Path, Option(help="The folder for the report and the list.")] = Path("oml-demo"),
    dsn: Dsn = None,
) -> None:
    """Run the whole use case: who will buy a home theater?"""
    from oml.datasets import synthetic_customers
    from oml.notebook import z

    oml.connect(dsn=dsn)
    if data is None:
        _step("1. Load synthetic customers (generated, not real people)")
        customers = oml.push(synthetic_customers())
    else:
        _step(f"1. Load the SH customers from {data}")
        customers = oml.read(data / "SUPPLEMENTARY_DEMOGRAPHICS.csv")[
            [_ID, *_SH_PREDICTORS, _TARGET]
        ]
    z.show(customers.head())

    _step("2. Split them")
    train, test = customers.split((0.6, 0.4))
    print(f"{len(train):,} customers to learn from, and {len(test):,} to judge the model on.")

    _step("3. Fit a random forest")
    model = oml.rf(RFOR_NUM_TREES=25).fit(train, _TARGET, case_id=_ID)
    print(f"25 trees, on {', '.join(model.attributes)}.")

    _step("4. Score the held-out customers, and evaluate")
    report = model.evaluate(test, _TARGET)
    print(report)

    _step(f"5. List the best prospects, if a contact costs {_COST} and a sale earns {_VALUE}")
    prospects = test[test[_TARGET] == 0]
    contacts = oml.campaign(prospects, model, _ID, cost=_COST, value=_VALUE, control=0.1, reasons=2)
    z.show(contacts.head(10).pull().round({"PROBABILITY": 3, "EXPECTED_PROFIT": 2}))

    out.mkdir(parents=True, exist_ok=True)
    report.to_html(out / "report.html")
    contacts.to_csv(out / "contacts.csv")
    _step("Done")
    print(f"Accuracy: {report.metrics['accuracy']:.2f}")
    print(f"The report, to read or mail: {out / 'report.html'}")
    print(f"The list of {len(contacts):,} prospects: {out / 'contacts.csv'}")
    oml.disconnect()


def _step(title: str) -> None:
    print(f"\n{title}\n{'=' * len(title)}", flush=True)
