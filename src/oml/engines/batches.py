"""Arrow batches as the arrays that kernels take."""

import numpy as np
import pyarrow as pa


def as_matrix(batch: pa.RecordBatch) -> np.ndarray:
    """FLOAT columns as a C-contiguous float64 (n_columns, n_rows), with NaN for NULL."""
    return np.asarray(batch.to_tensor(null_to_nan=True, row_major=False)).T
