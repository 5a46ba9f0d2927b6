"""Checks of who the evaluated cases are."""

from oml.engines.base import Engine
from oml.evaluation import checks
from oml.evaluation.cases import Cases
from oml.fitted.sketch import IdSketch, case_hash
from oml.sql import functions as fn
from oml.sql.expressions import Expr
from oml.sql.hashing import HASH_RANGE
from oml.sql.plan import Rows
from oml.training.ids import count_ids

# Bounds the memory. The smallest hashes are a fair sample of the cases.
_MOST_HASHES = 100_000


def repeated_ids(cases: Cases) -> list[str]:
    if cases.case_id is None:
        return []
    counts = count_ids(cases.engine, cases.rows, cases.case_id.expr)
    return checks.repeated_ids(cases.case_id.name, counts.repeated)


def trained_on(engine: Engine, rows: Rows, ids: Expr, sketch: IdSketch) -> list[str]:
    hashed = case_hash(ids)
    known = rows.where(fn.not_null(ids), fn.compare(hashed, "<", sketch.limit))
    distinct = known.grouped(hashed)
    query = distinct.limit(_MOST_HASHES).select(distinct.key, ordered=False)
    hashes = engine.fetch(query).column(0).to_numpy()
    exact = sketch.limit == HASH_RANGE and len(hashes) < _MOST_HASHES
    return checks.trained_on(sketch.trained_share(hashes), exact=exact)
