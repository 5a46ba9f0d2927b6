"""Arrays in the one form that kernels are compiled for."""

from collections.abc import Mapping

import numpy as np


def frozen(array: np.ndarray) -> np.ndarray:
    """Give a read-only view. Numba would compile a kernel twice to take both kinds of array."""
    array = array.view()
    array.setflags(write=False)
    return array


def stored_array(
    arrays: Mapping[str, np.ndarray], name: str, dtype: type, shape: tuple[int | None, ...]
) -> np.ndarray:
    """Copy an array of a model file, checking its type and shape. None stands for any length."""
    if name not in arrays:
        raise ValueError(f"The stored array {name!r} is absent.")
    array = np.asarray(arrays[name])
    if (
        not np.can_cast(array.dtype, dtype, "equiv")
        or array.ndim != len(shape)
        or any(size not in (None, found) for size, found in zip(shape, array.shape, strict=True))
    ):
        raise ValueError(
            f"The stored array {name!r} is damaged: it is {array.dtype} {array.shape}, "
            f"not {np.dtype(dtype)} {shape}."
        )
    return np.array(array, dtype, order="C")
