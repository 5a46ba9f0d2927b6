"""Other forms for scores on PostgreSQL than the one that is quickest on many rows."""

from collections.abc import Sequence

from oml.sql.dialects.postgres import Postgres
from oml.sql.expressions import Expr, Score
from oml.sql.kernels import NoSqlForm
from oml.sql.tree_table import Walkable


class PostgresForFewRows(Postgres):
    """Nested CASE takes longer to write and plan than arrays take to walk for a few rows."""

    def score_outputs(self, score: Score) -> Sequence[Expr]:
        if isinstance(score.scorer, Walkable):
            return score.scorer.walked_expressions(score.inputs)
        return super().score_outputs(score)


class PostgresWithoutScores(Postgres):
    """Leaves every score to the client."""

    def score_outputs(self, score: Score) -> Sequence[Expr]:
        if not score.inputs:
            return super().score_outputs(score)
        raise NoSqlForm("Scores are computed by the client.")
