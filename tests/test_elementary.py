"""The vectorisable exp and log1p against NumPy's."""

import numba
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from mmreport.core.elementary import exp, log1p


def compiled(function, values):
    each = numba.njit(lambda x: function(x))
    return np.array([each(value) for value in values])


def test_exp_is_right_to_rounding_and_keeps_infinity_and_nan():
    rng = np.random.default_rng(1)
    x = np.concatenate([[-np.inf, -800, 800, np.inf, np.nan], rng.uniform(-708, 709, 2000), rng.normal(size=2000)])
    found = compiled(exp, x)
    assert_array_equal(found[:5], [0, 0, np.inf, np.inf, np.nan])
    assert_allclose(found[5:], np.exp(x[5:]), rtol=5e-16)


def test_log1p_is_right_to_rounding_however_small_or_large():
    rng = np.random.default_rng(2)
    x = np.concatenate([[0, np.nan], np.exp(rng.uniform(-700, 700, 2000)), rng.uniform(0, 3, 2000)])
    assert_allclose(compiled(log1p, x), np.log1p(x), rtol=1e-15)
