"""Sums of short vectors. The compiler's own loops leave up to 31 values to be done one by one."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from oml.learn.jit import inlined, kernel

_LANES = 8

# Sums may be reordered, and so vectorised.
summing = kernel(_nrt=False, error_model="numpy", fastmath={"reassoc", "contract"})


@intrinsic
def _add_lanes(_: Any, target: Any, factor: Any, source: Any, start: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        lanes = ir.VectorType(context.get_value_type(target.dtype), _LANES)
        into, of = (
            builder.bitcast(
                builder.gep(context.make_array(kind)(context, builder, array).data, [args[3]]),
                lanes.as_pointer(),
            )
            for kind, array in ((target, args[0]), (source, args[2]))
        )
        factors = ir.Constant(lanes, None)
        for lane in range(_LANES):
            factors = builder.insert_element(factors, args[1], ir.IntType(32)(lane))
        product = builder.fmul(factors, builder.load(of, align=1))
        builder.store(builder.fadd(builder.load(into, align=1), product), into, align=1)

    if target.dtype != source.dtype or {target.layout, source.layout} != {"C"}:
        return None
    return types.void(target, target.dtype, source, types.intp), generate


@inlined
def add_multiple(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    """Both are contiguous and of one type, and `target` is no shorter."""
    whole, multiple = len(source) & -_LANES, target.dtype.type(factor)
    for start in range(0, whole, _LANES):
        _add_lanes(target, multiple, source, start)
    for at in range(len(source) & (_LANES - 1)):
        target[np.uint64(whole + at)] += multiple * source[np.uint64(whole + at)]
