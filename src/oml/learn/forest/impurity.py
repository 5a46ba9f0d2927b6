"""Gini impurity and entropy, for a vector of nodes at a time.

A node's *purity* is minus its weight times its impurity, plus a term that is the same before and
after a split. So a split's gain is its children's purity minus its own.
"""

import math

import numpy as np

from oml.learn.forest.simd import Vector, convert, view
from oml.learn.jit import inlined

_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ONE = int(np.float64(1.0).view(np.int64))
_FRACTION = 2**52 - 1
_TWO_OVER_LN_2 = 2.8853900817779268


@inlined
def class_term(weight: Vector, entropy: bool) -> Vector:
    """Give what a class of this weight adds to the `terms` of `purity`."""
    return _x_log2_x(weight) if entropy else weight * weight


@inlined
def purity(terms: Vector, weight: Vector, entropy: bool) -> Vector:
    return terms - _x_log2_x(weight) if entropy else terms / weight


@inlined
def _x_log2_x(x: Vector) -> Vector:
    """Give x log2(x), and 0 for 0, to 13 digits.

    The C library's logarithm takes one value at a time, and its last bit varies by platform.
    """
    # x = mantissa * 2**exponent, with the mantissa between sqrt(1/2) and sqrt(2).
    bits = view(x, np.int64) + (_ONE - _ROOT_HALF)
    exponent = convert(convert(bits >> 52, np.int32) - 1023, np.float64)
    mantissa = view((bits & _FRACTION) + _ROOT_HALF, np.float64)
    # ln(mantissa) = 2 atanh(s), as a series.
    s = (mantissa - 1.0) / (mantissa + 1.0)
    square = s * s
    series = ((square * (1 / 15) + 1 / 13) * square + 1 / 11) * square + 1 / 9
    series = (((series * square + 1 / 7) * square + 1 / 5) * square + 1 / 3) * square + 1.0
    return x * (exponent + s * series * _TWO_OVER_LN_2)
