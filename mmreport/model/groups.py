"""Grouping factors, which may cross several columns."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mmreport.data.factor import Factor, as_factor, label_text, locate


@dataclass(frozen=True, eq=False)
class Grouping:
    """The levels of a grouping factor: for each of its columns, a factor with one row per level."""

    parts: tuple[Factor, ...]

    @classmethod
    def of(cls, labels: NDArray) -> "Grouping":
        """Return the grouping with the given levels."""
        return cls((Factor(np.arange(len(labels)), labels),))

    def __len__(self) -> int:
        return len(self.parts[0].codes)

    @cached_property
    def labels(self) -> NDArray:
        """The column's own labels, or for a crossing text such as ``a:B``."""
        if len(self.parts) == 1:
            return self.parts[0].levels
        texts = [np.array([label_text(level) for level in part.levels], object)[part.codes] for part in self.parts]
        return np.array([":".join(labels) for labels in zip(*texts, strict=True)], object)

    def locate(self, factors: Sequence[Factor]) -> NDArray[np.int32]:
        """Return the level of each new row, or -1 for one that is not among these."""
        codes = [locate(new.levels, part.levels)[new.codes] for new, part in zip(factors, self.parts, strict=True)]
        if len(codes) == 1:
            return codes[0]
        known = pd.MultiIndex.from_arrays([part.codes for part in self.parts])
        return known.get_indexer(pd.MultiIndex.from_arrays(codes)).astype(np.int32)


def cross(factors: Sequence[Factor]) -> tuple[Grouping, NDArray[np.int32]]:
    """Return the combinations that occur, with the first factor changing slowest, and each row's place among them."""
    first, *others = factors
    codes, parts = first.codes, [Factor(np.arange(len(first.levels)), first.levels)]
    for factor in others:
        pairs = as_factor(codes.astype(np.int64) * len(factor.levels) + factor.codes)
        earlier, latest = np.divmod(pairs.levels, len(factor.levels))
        codes, parts = pairs.codes, [*(part[earlier] for part in parts), Factor(latest, factor.levels)]
    return Grouping(tuple(parts)), codes
