"""The principal components of each grouping factor's random effects."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.linalg import block_diag

from mmreport.errors import ModelError
from mmreport.inference.effects import Effects
from mmreport.inference.record import Fitted


@dataclass(frozen=True, eq=False)
class Components:
    """One grouping factor's principal components, the largest first.

    Attributes
    ----------
    sd : Series
        Each component's standard deviation. lme4's ``rePCA`` shows these divided by σ.
    loadings : DataFrame
        A row for each effect and a column for each component, whose largest entry is positive.
    dimensions : int
        How many components have variance. It is judged on whitened effects, so units do not change it.
    """

    sd: pd.Series
    loadings: pd.DataFrame
    dimensions: int

    @property
    def proportion(self) -> pd.Series:
        """Each component's share of the variance; missing if there is no variance."""
        return (self.sd**2 / (self.sd**2).sum()).rename("proportion")

    @property
    def cumulative(self) -> pd.Series:
        """The share of the variance up to and including each component."""
        running = (self.sd**2).cumsum()
        return (running / running.iloc[-1]).rename("cumulative")

    @property
    def empty(self) -> int:
        """How many components have no variance."""
        return len(self.sd) - self.dimensions


def principal_components(fitted: Fitted) -> dict[str, Components]:
    """The components of each grouping factor, over all its terms."""
    groups: dict[str, list[Effects]] = {}
    for each in fitted.effects:
        if each.term.process is None:
            groups.setdefault(each.term.group, []).append(each)
    if not groups:
        raise ModelError("Principal components need a grouping factor, and this model has none. Add (1 + x | g).")
    return {group: _components(terms) for group, terms in groups.items()}


def _components(terms: list[Effects]) -> Components:
    names = [name for each in terms for name in each.term.columns]
    dimensions = sum(each.to_user.shape[1] - len(each.empty) for each in terms)
    axes, values, _ = np.linalg.svd(block_diag(*(each.factor for each in terms)))
    sds = np.zeros(len(names))
    sds[:dimensions] = values[:dimensions]
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), range(len(names))])
    index = pd.RangeIndex(1, len(names) + 1, name="component")
    return Components(pd.Series(sds, index, name="sd"), pd.DataFrame(axes + 0.0, names, index), dimensions)
