"""How a factor's levels become columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from mmreport.data.factor import label_text, locate
from mmreport.data.table import suggest
from mmreport.errors import ModelError

# formulaic's class for each scheme, and the prefix of its column names. Their defaults have R's scaling.
_SCHEMES = {
    "treatment": ("TreatmentContrasts", "T."),
    "sum": ("SumContrasts", "S."),
    "helmert": ("HelmertContrasts", "H."),
    "difference": ("DiffContrasts", "D."),
    "polynomial": ("PolyContrasts", ""),
}
_MOST_POLYNOMIAL_LEVELS = 30  # beyond this the recurrence loses orthogonality


@dataclass(frozen=True, eq=False)
class Contrast:
    """A factor's coding.

    Attributes
    ----------
    name : str
        "treatment", "sum", "helmert", "difference", "polynomial" or "custom".
    suffixes : tuple of str
        What each column adds to the factor's name, such as ``[T.b]``.
    weights : ndarray or None
        None for treatment contrasts, which need no matrix to be applied.
    """

    name: str
    suffixes: tuple[str, ...]
    weights: NDArray[np.float64] | None = None

    @property
    def matrix(self) -> NDArray[np.float64]:
        """One row per level and one column per coefficient."""
        return np.eye(len(self.suffixes) + 1)[:, 1:] if self.weights is None else self.weights


def make_contrast(choice: Any, factor: str, levels: NDArray) -> Contrast:
    """Return the coding that a scheme's name, a matrix or a DataFrame asks for."""
    if not isinstance(choice, str):
        return _custom(choice, factor, levels)
    if choice not in _SCHEMES:
        raise ModelError(
            f"Unknown contrasts {choice!r} for {factor}.{suggest(choice, list(_SCHEMES))} "
            f"Choose from {', '.join(_SCHEMES)}, or give a matrix."
        )
    if choice == "polynomial" and len(levels) > _MOST_POLYNOMIAL_LEVELS:
        raise ModelError(f"{factor} has too many levels ({len(levels)}) for polynomial contrasts. Use poly() or bs().")
    (scheme, prefix), texts = _SCHEMES[choice], [label_text(level) for level in levels.tolist()]
    if choice == "treatment":  # the default does not wait for formulaic to be imported
        return Contrast(choice, tuple([f"[{prefix}{text}]" for text in texts[1:]]))
    from formulaic.transforms import contrasts

    coding = getattr(contrasts, scheme)().get_coding_matrix(texts)
    return Contrast(choice, tuple(f"[{prefix}{name}]" for name in coding.columns), coding.to_numpy(np.float64))


def _custom(choice: Any, factor: str, levels: NDArray) -> Contrast:
    wanted = (
        f"Give a matrix of numbers with one row for each level ({', '.join(map(label_text, levels[:20]))}) "
        f"and at most {len(levels) - 1} columns."
    )
    frame = pd.DataFrame(choice) if isinstance(choice, pd.DataFrame | pd.Series) else None
    if frame is not None and not isinstance(frame.index, pd.RangeIndex):
        rows = locate(levels, frame.index.to_numpy())
        if (rows < 0).any():
            raise ModelError(f"The contrasts for {factor} have no row {label_text(levels[rows.argmin()])!r}. {wanted}")
        choice = frame.iloc[rows]
    try:
        matrix = np.array(choice, np.float64)
    except (TypeError, ValueError):
        raise ModelError(f"The contrasts for {factor} are not numbers. {wanted}") from None
    matrix = matrix[:, None] if matrix.ndim == 1 else matrix
    if matrix.ndim != 2 or not 0 < matrix.shape[1] < len(levels) == len(matrix):
        raise ModelError(f"The contrasts for {factor} have shape {matrix.shape}. {wanted}")
    with_constant = np.column_stack([np.ones(len(matrix)), matrix])
    if not np.isfinite(matrix).all() or np.linalg.matrix_rank(with_constant) <= matrix.shape[1]:
        raise ModelError(f"The contrasts for {factor} are not finite, or one is constant or repeats others. Remove it.")
    named = frame is not None and not isinstance(frame.columns, pd.RangeIndex)
    names = frame.columns if frame is not None and named else range(1, matrix.shape[1] + 1)
    return Contrast("custom", tuple(f"[{name}]" for name in names), matrix)
