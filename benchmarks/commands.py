"""Whole programs, each in a new process with the kernels cached: the commands and Oracle's page."""

import os
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet

from benchmarks import tables
from benchmarks.timing import best_times, print_row

SHARED = Path(__file__).resolve().parents[2] / "shared"
COMMANDS = {
    "fit": "--target Y --id ID --model m.oml --report r.html",
    "evaluate": "--target Y --model m.oml --report r.html",
    "score": "--model m.oml --out s.csv",
    "campaign": "--model m.oml --id ID --top 1000 --reasons 3 --out c.csv",
    "load": "--dsn :memory:",
}
# The page's own function imports scikit-learn and matplotlib, and draws; it is left out.
PAGE = """
import ast, pathlib, sys
from oml.notebook import z
shared = pathlib.Path(sys.argv[1])
names = {"z": z, "SH_DATA": shared / "data" / "sh"}
for script in ("build.py", "evaluate.py"):
    tree = ast.parse((shared / "page" / script).read_text())
    if sys.argv[2] == "no charts":
        for function in (node for node in tree.body if isinstance(node, ast.FunctionDef)):
            function.body = ast.parse(
                "pred_data.crosstab(target, 'PREDICTION', pivot=True).pull(); pred_data.pull()"
            ).body
    exec(compile(tree, script, "exec"), names)
"""


def seconds(folder: str, *arguments: str) -> float:
    # As in an install, modules are compiled to bytecode once.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
    command = [sys.executable, *arguments]
    run = partial(
        subprocess.run, command, cwd=folder, env=environment, check=True, capture_output=True
    )
    return best_times({"": run}, repeats=2)[""].seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        print_row(["program", "s"], header=True)
        print_row(["`import oml`", seconds(folder, "-c", "import oml")])
        print_row(["`oml demo`", seconds(folder, "-m", "oml", "demo")])
        for charts in ("no charts", "charts") if SHARED.is_dir() else ():
            print_row(
                [f"Oracle's page, {charts}", seconds(folder, "-c", PAGE, str(SHARED), charts)]
            )
        print()
        print_row(["28 columns, s", *(f"`{command}`" for command in COMMANDS)], header=True)
        for n_rows, file in ((5000, "t.csv"), (1_000_000, "t.csv"), (1_000_000, "t.parquet")):
            write = pyarrow.csv.write_csv if file.endswith("csv") else pyarrow.parquet.write_table
            write(tables.numeric(n_rows, 1), Path(folder, file))
            megabytes = Path(folder, file).stat().st_size / 1e6
            times = [
                seconds(folder, "-m", "oml", command, file, *options.split())
                for command, options in COMMANDS.items()
            ]
            print_row([f"{n_rows:,} rows, {Path(file).suffix}, {megabytes:.0f} MB", *times])


if __name__ == "__main__":
    main()
