import gzip
import os
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

import oml
from docs.generate import PAGES, regenerated
from tests.samples import customers

README = Path(__file__).parents[1] / "README.md"
# Other tests run these pages, and check their results.
CHECKED_APART = {"explaining.md", "sql.md", "stores.md", "summaries.md", "tutorial.md"}

pytestmark = pytest.mark.filterwarnings("ignore:Left out")


def run_examples(page, **names):
    exec("".join(re.findall(r"```python\n(.*?)```", page.read_text(encoding="utf-8"), re.S)), names)
    return names


def is_self_contained(page):
    return "\nimport oml\n" in page.read_text(encoding="utf-8")


def test_the_readme_example(duckdb_engine):
    assert run_examples(README)["report"].metrics["auc"] > 0.7
    assert sorted(os.listdir()) == ["contacts.csv", "report.html"]


def test_the_tutorial(duckdb_engine, shared):
    shutil.copytree(shared / "data" / "sh", "sh", copy_function=shutil.copyfile)
    os.chmod("sh", 0o700)
    names = run_examples(README.parent / "docs" / "tutorial.md")
    assert names["report"].metrics["accuracy"] == pytest.approx(0.70, abs=0.02)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if is_self_contained(page) and page.name not in CHECKED_APART],
    ids=lambda page: page.name,
)
def test_a_pages_examples_run(duckdb_engine, page):
    # What the later examples of a page take for granted.
    frame = oml.push(pd.DataFrame({"CUST_ID": range(20), "BOUGHT": [0, 1] * 10}))
    run_examples(page, frame=frame)


def what_fragments_assume():
    table = customers(600).rename(columns={"BUY": "BOUGHT"})
    table = table.assign(CUST_ID=table.ID, OLD_SCORE=table.AGE / 100, COMMENTS=table.REGION)
    churn = oml.push(table.drop(columns="CUST_ID").rename(columns={"BOUGHT": "CHURN"}))
    buying = oml.push(table.drop(columns="ID"))
    table.to_csv("customers.csv", index=False)
    with gzip.open("sales-1.csv.gz", "wt") as file:
        file.write("DAY;AMOUNT\n1;2,5\n2;3,5\nTotal;6\n")
    pd.DataFrame({"ZIP": ["01234"]}).to_excel("leads.xlsx", sheet_name="North", index=False)
    return {
        "architecture.md": {},
        "campaigns.md": {
            "customers": buying.drop("BOUGHT"),
            "model": oml.rf().fit(buying, "BOUGHT", case_id="CUST_ID"),
            "opted_out": buying.head(5),
        },
        "evaluation.md": {
            "customers": churn,
            "test": churn.split(hash_cols="ID")[1],
            "model": oml.rf().fit(churn.split(hash_cols="ID")[0], "CHURN", case_id="ID"),
            "scored": churn.concat({"P": churn["OLD_SCORE"]}),
        },
        "files.md": {},
        "models.md": {"train": buying},
    }


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_examples_that_assume_data_and_a_model_run(duckdb_engine):
    settings = what_fragments_assume()
    with_examples = (page for page in PAGES if "```python" in page.read_text(encoding="utf-8"))
    fragments = {page.name for page in with_examples if not is_self_contained(page)}
    assert fragments - CHECKED_APART == {*settings, "spark.md"}
    for name, given in settings.items():
        run_examples(README.parent / "docs" / name, oml=oml, pd=pd, **given)


@pytest.mark.parametrize("page", [README, *PAGES], ids=lambda page: page.name)
def test_generated_tables_are_current_and_links_lead_somewhere(page):
    text = page.read_text(encoding="utf-8")
    assert text == regenerated(text), "run python docs/generate.py"
    for target, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
        linked = page.parent / target if target else page
        assert linked.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text(encoding="utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]
