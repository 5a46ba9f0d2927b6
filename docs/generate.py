"""Rewrites the tables that come from the code. Run it after changing a setting or a gap."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from oml.algo import ALGORITHMS
from oml.algo.opening import model_class
from oml.algo.settings import Setting
from oml.algo.shared_settings import SHARED_SETTINGS
from oml.engines.postgres.gaps import GAPS as POSTGRES_GAPS
from oml.engines.spark.gaps import GAPS as SPARK_GAPS

PAGES = sorted(Path(__file__).parent.glob("*.md"))
_GENERATED = re.compile(r"(<!-- generated: (.+?) -->\n).*?(<!-- end -->)", re.DOTALL)


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    return "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))


def _settings(settings: Sequence[Setting], n_functions: int) -> str:
    def meaning(setting: Setting) -> str:
        only = " and ".join(setting.functions).replace("_", " ").capitalize()
        return setting.meaning + f" {only} only." * (len(setting.functions) < n_functions)

    rows = ([f"`{s.name}`", s.default or "", str(s.values), meaning(s)] for s in settings)
    return _table(["Setting", "Default", "Values", "Meaning"], rows)


def _tables() -> dict[str, str]:
    gaps = {"PostgreSQL": POSTGRES_GAPS, "Spark": SPARK_GAPS}
    classes = {name: model_class(name) for name in ALGORITHMS}
    return {
        **{
            f"{n} settings": _settings(c._own_settings, len(c._functions))
            for n, c in classes.items()
        },
        "shared settings": _settings(SHARED_SETTINGS, 2),
        "gaps": _table(
            ["Engine", "Feature", "Unlike on DuckDB"],
            ([engine, *gap] for engine, own in gaps.items() for gap in own.items()),
        ),
    }


def regenerated(text: str) -> str:
    tables = _tables()
    return _GENERATED.sub(lambda found: found[1] + tables[found[2]] + found[3], text)


if __name__ == "__main__":
    for page in PAGES:
        page.write_text(regenerated(page.read_text(encoding="utf-8")), encoding="utf-8")
