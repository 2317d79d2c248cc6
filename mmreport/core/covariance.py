"""The correlation functions of a Gaussian process, and their spectral densities."""

import math

import numpy as np
from numpy.typing import NDArray

from mmreport.core.views import Matrix, Vector

NUGGET = 1e-12  # on the correlation, so that it does not depend on the response's units
SMOOTHNESS = {"squared_exponential": math.inf, "exponential": 0.5, "matern32": 1.5, "matern52": 2.5}


def squared_gaps(one: Matrix, other: Matrix) -> NDArray:
    """For each input, the squared differences between two sets of positions, which have one position to a row."""
    return np.square(one.T[:, :, None] - other.T[:, None, :])


def correlation(smoothness: float, squared: Matrix) -> tuple[Matrix, Matrix]:
    """The correlation at squared distances in length scales, and −2 times its derivative in them."""
    if smoothness == math.inf:
        value = np.exp(-np.minimum(squared, 200) / 2)  # smaller values would be denormal in products, which is slow
        return value, value
    r = np.minimum(np.sqrt(2 * smoothness * squared), 100)
    decay = np.exp(-r)
    if smoothness == 0.5:
        return decay, decay / np.maximum(r, 1e-100)
    if smoothness == 1.5:
        return (1 + r) * decay, 3 * decay
    return (1 + r + r * r / 3) * decay, 5 / 3 * (1 + r) * decay


def spectrum(smoothness: float, frequencies: Matrix, lengths: Vector) -> tuple[Vector, Matrix]:
    """The spectral density at each row of frequencies, and the derivative of its log in each input's log length."""
    inputs, squares = frequencies.shape[1], np.square(frequencies * lengths)
    if smoothness == math.inf:
        logs, slopes = inputs / 2 * math.log(2 * math.pi) - squares.sum(axis=1) / 2, squares
    else:
        power, base = smoothness + inputs / 2, 2 * smoothness + squares.sum(axis=1)
        constant = math.lgamma(power) - math.lgamma(smoothness) + smoothness * math.log(2 * smoothness)
        logs = inputs / 2 * math.log(4 * math.pi) + constant - power * np.log(base)
        slopes = 2 * power * squares / base[:, None]
    return np.exp(np.maximum(logs + np.log(lengths).sum(), -150)), (1 - slopes).T
