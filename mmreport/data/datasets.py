"""The data sets that ship with the package."""

from pathlib import Path

import pandas as pd

from mmreport.data.table import suggest
from mmreport.errors import DataError

_FACTORS = {
    "cake": ["replicate", "recipe", "temperature"],
    "cbpp": ["herd", "period"],
    "dyestuff": ["Batch"],
    "dyestuff2": ["Batch"],
    "grouseticks": ["INDEX", "BROOD", "YEAR", "LOCATION"],
    "pastes": ["batch", "cask", "sample"],
    "penicillin": ["plate", "sample"],
    "sleepstudy": ["Subject"],
    "teams": [],
    "warblers": ["wood"],
    "warblers_slope": ["wood"],
    "wave": [],
}


def dataset(name: str) -> pd.DataFrame:
    """Return a bundled data set, with its identifiers and factors as categorical columns.

    Parameters
    ----------
    name : str
        One of lme4's ``cake``, ``cbpp``, ``dyestuff``, ``dyestuff2``, ``grouseticks``, ``pastes``, ``penicillin`` and
        ``sleepstudy``, or the simulated ``teams``, ``warblers``, ``warblers_slope`` and ``wave``. Case is ignored.

    Returns
    -------
    DataFrame

    Examples
    --------
    >>> dataset("sleepstudy").shape
    (180, 3)
    """
    key = str(name).lower()
    if key not in _FACTORS:
        raise DataError(
            f"There is no data set {name!r}.{suggest(key, list(_FACTORS))} Choose from {', '.join(_FACTORS)}."
        )
    frame = pd.read_csv(Path(__file__).with_name("sets") / f"{key}.csv")
    return frame.astype(dict.fromkeys(_FACTORS[key], "category"))
