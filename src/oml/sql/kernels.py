"""How a scorer is run on a batch of its inputs."""

import numpy as np
import pyarrow as pa

from oml.sql.expressions import Score, Scorer

_BATCH_BYTES, _MOST_BATCH_BYTES = 2**22, 2**24
# Each batch costs something for each column. Trees score this many rows at a time, and DuckDB
# makes half as many, so a batch of another size would be cut and joined.
_BLOCK_ROWS = 4096


class NoSqlForm(NotImplementedError):
    """Only the scorer's kernel can compute this."""


def rows_per_batch(n_columns: int) -> int:
    """So many doubles stay in the processor's cache between their copy and their use."""
    n_blocks = _BATCH_BYTES // (8 * n_columns * _BLOCK_ROWS)
    most = _MOST_BATCH_BYTES // (8 * n_columns) or 1
    return n_blocks * _BLOCK_ROWS or min(_BLOCK_ROWS, 2 ** (most.bit_length() - 1))


def as_matrix(batch: pa.RecordBatch) -> np.ndarray:
    """FLOAT columns as a C-contiguous float64 (n_columns, n_rows), with NaN for NULL."""
    return np.asarray(batch.to_tensor(null_to_nan=True, row_major=False)).T


def run_scorer(scorer: Scorer, inputs: pa.RecordBatch) -> np.ndarray:
    """A scorer that takes text too has `score_batch`."""
    if hasattr(scorer, "score_batch"):
        return scorer.score_batch(inputs)
    return scorer.score(as_matrix(inputs) if inputs.num_columns else np.empty((0, len(inputs))))


def of_numbers(score: Score) -> Score:
    """The same score, with any text encoded in SQL. A scorer that takes text has `without_text`."""
    if not hasattr(score.scorer, "without_text"):
        return score
    scorer, inputs = score.scorer.without_text(score.inputs)
    return Score(score.type, scorer, tuple(inputs))
