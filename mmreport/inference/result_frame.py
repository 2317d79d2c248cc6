"""The DataFrame that results are returned in."""

import copy
from typing import Any

import pandas as pd


class ResultFrame(pd.DataFrame):
    """A DataFrame that prints every column. Whatever is derived from it, or unpickled, is a plain one.

    To fit a terminal pandas leaves out the middle columns, which is where the estimates and p-values are.
    """

    def __repr__(self) -> str:
        with pd.option_context("display.max_columns", pd.get_option("display.max_columns") or None):
            return super().__repr__()

    def __reduce__(self) -> tuple[Any, ...]:
        return copy.copy, (self.copy(deep=False),)
