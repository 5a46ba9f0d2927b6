"""Seeded data, and comparisons, that many tests share."""

import subprocess
import sys
import textwrap

import numpy as np
import pandas as pd


def customers(n_rows=600, seed=0):
    """Numbers and categories with gaps, and a target that depends on them, with noise."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "ID": rng.permutation(n_rows) + 1000,
            "AGE": rng.integers(18, 80, n_rows),
            "SPEND": rng.lognormal(3, 1, n_rows),
            "REGION": rng.choice(["north", "south", "east", "west"], n_rows).astype(object),
            "MEMBER": rng.random(n_rows) < 0.4,
        }
    )
    odds = (table.AGE - 45) / 10 + 1.5 * (table.REGION == "north") + np.log(table.SPEND) - 3.5
    table["BUY"] = (odds + rng.logistic(size=n_rows) > 0).astype("int64")
    table.loc[rng.random(n_rows) < 0.1, "SPEND"] = np.nan
    table.loc[rng.random(n_rows) < 0.1, "REGION"] = None
    return table


def rows_of(table):
    """The rows of a pandas frame or a proxy as tuples, with None for every missing value."""
    table = table if isinstance(table, pd.DataFrame) else table.pull()
    return [
        tuple(None if pd.isna(value) else value for value in row)
        for row in table.itertuples(index=False)
    ]


def python_process(code, **options):
    """Start a new Python, in the test's folder, that has imported oml and pandas."""
    script = "import oml, pandas as pd\n" + textwrap.dedent(code)
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([sys.executable, "-c", script], text=True, **pipes, **options)


def run_python(code, **options):
    process = python_process(code, **options)
    output, errors = process.communicate(timeout=300)
    assert process.returncode == 0, errors
    return output
