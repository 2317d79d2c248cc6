"""exp and log1p as plain arithmetic, to within a few units of the last digit.

A call to the C library keeps a loop from vectorising, and numba has vector versions only with Intel's compiler.
"""

import math
from functools import reduce
from typing import Any

import numpy as np
from numba.core import cgutils

from mmreport.core.jit import formula, intrinsic

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10  # the first times an exponent is exact
_ROUNDER = 1.5 * 2.0**52  # adding this leaves the nearest integer in the low bits
_FRACTION_BITS, _BIAS = 52, 1023
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))
_EXP_SERIES = tuple(1 / math.factorial(k) for k in range(13, -1, -1))
_ATANH_SERIES = tuple(2 / k for k in range(21, 0, -2))


@intrinsic
def _polynomial(_: Any, coefficients: Any, x: Any) -> Any:
    """Horner's rule, written out: a loop over a tuple is not always unrolled in time to vectorise."""

    def build(context: Any, builder: Any, _: Any, args: Any) -> Any:
        terms = cgutils.unpack_tuple(builder, args[0])
        return reduce(lambda total, term: builder.fadd(builder.fmul(total, args[1]), term), terms)

    return x(coefficients, x), build


@formula
def exp(x: float) -> float:
    """2ᵏ · exp(r), with |r| ≤ ½ log 2. It is 0 below −708.7 and infinite above 709.4."""
    x = -709.0 if x < -709.0 else 710.0 if x > 710.0 else x
    shifted = x * (1 / math.log(2)) + _ROUNDER
    k = shifted - _ROUNDER
    power = np.int64((np.float64(shifted).view(np.int64) + _BIAS) << _FRACTION_BITS).view(np.float64)
    return power * _polynomial(_EXP_SERIES, x - k * _LN2_HIGH - k * _LN2_LOW)


@formula
def log1p(x: float) -> float:
    """With 1 + x = 2ᵏ (1 + s) / (1 − s), this is k log 2 + 2 atanh(s). For x ≥ 0; it is NaN at infinity."""
    k = (np.float64(1 + x).view(np.int64) - _ROOT_HALF) >> _FRACTION_BITS
    power = np.int64((k + _BIAS) << _FRACTION_BITS).view(np.float64)
    s = (x + (1 - power)) / (x + (1 + power))
    return k * math.log(2) + s * _polynomial(_ATANH_SERIES, s * s)
