"""Whether one model is a special case of another, judged from their columns and not from their formulas."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mmreport.core.views import Matrix
from mmreport.core.whiten import whiten
from mmreport.model import Model, resampling
from mmreport.model.design import RandomTerm


def is_nested(small: Model, large: Model) -> bool:
    """Whether every distribution that `small` can give the rows is one that `large` can give, or a limit of those."""
    families = small.family.name, large.family.name
    return (
        (families[0] == families[1] or families == ("poisson", "negative_binomial"))
        and small.family.link.name == large.family.link.name
        and small.family.has_scale <= large.family.has_scale
        and np.array_equal(small.weights, large.weights)
        and fixed_within(small, large)
        and random_within(small, large)
    )


def fixed_within(small: Model, large: Model) -> bool:
    """Whether the fixed effects of `large` can imitate those of `small`, and make up any difference in offsets."""
    shift = small.design.offset - large.design.offset
    shift[abs(shift) < 1e-12 * abs(small.design.offset)] = 0
    shared = dict(zip(large.design.columns, large.design.x, strict=True))
    columns = zip(small.design.columns, small.design.x, strict=True)
    others = [x for name, x in columns if not np.array_equal(x, shared.get(name, ()))] + [shift] * bool(shift.any())
    return not others or spans(large.design.x, np.array(others))


def random_within(small: Model, large: Model) -> bool:
    """Whether each set of correlated effects in `small` is a special case of one in `large`."""
    return all(any(_block_within(*inner, *outer) for outer in _blocks(large)) for inner in _blocks(small))


def _blocks(model: Model) -> Iterator[tuple[RandomTerm, Matrix]]:
    for term in model.design.random:
        for columns in term.values[:, None] if term.independent else [term.values]:
            yield term, columns


def _block_within(inner: RandomTerm, columns: Matrix, outer: RandomTerm, wider: Matrix) -> bool:
    if not (inner.is_grouping and outer.is_grouping):
        return _same_weights(inner, outer) and spans(wider, columns)
    if same_groups(inner.codes, outer.codes):
        return spans(wider, columns)
    # (1 | g:f) is (f | g) with equal variances and no correlations.
    if inner.n_levels > outer.n_levels * len(wider) or np.ptp(columns, axis=1).any():
        return False
    kinds = pd.DataFrame(wider.T).groupby(list(range(len(wider)))).ngroup().to_numpy()
    return (
        kinds.max() < len(wider)
        and same_groups(inner.codes, pd.factorize(outer.codes.astype(np.int64) * len(wider) + kinds)[0])
        and spans(wider, (kinds == np.arange(kinds.max() + 1)[:, None]) * 1.0)
    )


def _same_weights(first: RandomTerm, second: RandomTerm) -> bool:
    """Whether two terms weigh the same levels alike, and correlate them in the same way if at all."""
    a, b = first.process, second.process
    if (a or b) and not (a and b and a.settings == b.settings and np.array_equal(a.positions, b.positions)):
        return False
    return first.weights.shape == second.weights.shape and not (first.weights != second.weights).nnz


def same_groups(first: NDArray, second: NDArray) -> bool:
    """Whether two sets of codes, each from 0 with no gaps, divide the rows alike."""
    return first.max() == second.max() and resampling.is_nested(first, second)


def spans(columns: Matrix, others: Matrix) -> bool:
    """Whether each of `others` is a combination of `columns`."""
    both = np.vstack([columns, others])
    return all(position < len(columns) for position in whiten(np.empty(both.shape), both).kept)
