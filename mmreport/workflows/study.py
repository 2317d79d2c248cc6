"""Replicated simulation over a grid of conditions."""

import inspect
import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from mmreport.errors import ModelError, whole_number
from mmreport.replicate import Outcome, Progress
from mmreport.replicate.repetition import root_seed, stream
from mmreport.replicate.running import check_size, run
from mmreport.workflows.checkpoint import Checkpoint
from mmreport.workflows.conditions import Condition, conditions_of
from mmreport.workflows.fingerprint import fingerprint
from mmreport.workflows.tidy import RESERVED, as_rows, tidy_table


def study(
    function: Callable[..., Any],
    conditions: Mapping[str, Any] | Sequence[Mapping[str, Any]] | pd.DataFrame | None = None,
    replicates: int | Callable[..., int] = 100,
    *,
    seed: Any = None,
    workers: int | None = None,
    progress: Progress = None,
    checkpoint: str | os.PathLike[str] | None = None,
) -> pd.DataFrame:
    """Run a simulation many times under each of several conditions.

    Parameters
    ----------
    function : callable
        Called as ``function(rng, **condition)``, where `rng` is the NumPy generator for all its randomness. It
        returns one row (a dict, a Series or a number) or several (a list of dicts, a dict of columns or a DataFrame).
    conditions : dict, list of dicts or DataFrame, optional
        The levels of each argument, which are crossed; or a row for each condition. Levels given as a dict are
        shown by their keys, and the function gets their values.
    replicates : int or callable
        How many for each condition, or a function of the condition's arguments that says so.
    seed : int, optional
        A replicate's random stream depends on this, its condition and its number, and on nothing else.
    workers : int, optional
        The most processes to use. By default, as `joblib.parallel_config` says, or every core.
    progress : callable or bool, optional
        False for no bar, or a function to call as ``progress(done, total)``, which cancels by raising an exception.
    checkpoint : path, optional
        A file that keeps finished replicates. They are reused while the seed, the condition, the function, all that
        it refers to and mmreport itself are unchanged.

    Returns
    -------
    DataFrame
        The conditions, `replicate` (from 1), the function's outputs, `error` and `warning`. A replicate that raised
        an exception has one row, with no outputs. `mmreport.summaries` summarises the table.

    Examples
    --------
    >>> study(lambda rng, n: {"mean": rng.normal(size=n).mean()}, {"n": [10, 100]}, 50, seed=1).columns.tolist()
    ['n', 'replicate', 'mean', 'error', 'warning']
    """
    cells = conditions_of(conditions)
    _check_function(function, cells[0])
    if checkpoint is not None and seed is None:
        raise ModelError("A study can resume only if its random numbers can be repeated. Give it a seed.")
    root, counts = root_seed(seed), [_count(replicates, cell) for cell in cells]
    check_size(sum(counts))
    found: list[dict[int, Outcome]] = [{} for _ in cells]
    with ExitStack() as stack:
        store = None if checkpoint is None else stack.enter_context(Checkpoint(checkpoint))
        if store:
            code = fingerprint(function)
            versions = [fingerprint((code, root, cell.key, cell.arguments)) for cell in cells]
            found = [store.load(version, count) for version, count in zip(versions, counts, strict=True)]
        pending = _pending(counts, found)

        def collect(position: int, outcome: Outcome) -> None:
            cell, number = pending[position].tolist()
            found[cell][number] = outcome
            if store:
                store.save(versions[cell], number, outcome)

        work = partial(_replicate, function, [(cell, cell.key) for cell in cells], root, pending)
        done = sum(counts) - len(pending)
        run(work, len(pending), collect, workers=workers, progress=progress, label="Study", done=done)
    table = tidy_table(cells, found)
    if len(table) and table["error"].notna().all():
        warnings.warn(f"Every replicate failed, the first with {table['error'].iloc[0]}", stacklevel=2)
    return table


def _check_function(function: Any, cell: Condition) -> None:
    if not callable(function):
        raise ModelError(f"A study's first argument is the function to run, not {type(function).__name__}.")
    if taken := [name for name in cell.labels if name in RESERVED]:
        raise ModelError(f"A condition cannot be called {taken[0]!r}, since the table has such a column. Rename it.")
    try:
        inspect.signature(function, follow_wrapped=False).bind(None, **cell.arguments)
    except TypeError as mismatch:
        wanted = ", ".join(["rng", *map(str, cell.arguments)])
        raise ModelError(f"The function does not suit the conditions ({mismatch}). Let it take ({wanted}).") from None


def _count(replicates: int | Callable[..., int], cell: Condition) -> int:
    if callable(replicates):
        return whole_number(replicates(**cell.arguments), f"The number of replicates for {cell.labels}", least=0)
    return whole_number(replicates, "The number of replicates")


def _pending(counts: list[int], found: list[dict[int, Outcome]]) -> np.ndarray:
    """Each missing replicate's condition and number. Conditions take turns, so the pace so far predicts the rest."""
    numbers = [np.setdiff1d(np.arange(1, count + 1), list(have)) for count, have in zip(counts, found, strict=True)]
    pairs = np.column_stack([np.repeat(np.arange(len(counts)), list(map(len, numbers))), np.concatenate(numbers)])
    return pairs[np.argsort((pairs[:, 1] - 1) / np.take(counts, pairs[:, 0]), kind="stable")]


def _replicate(
    function: Callable[..., Any], cells: list[tuple[Condition, int]], root: int, pending: np.ndarray, position: int
) -> list[dict[str, Any]]:
    index, number = pending[position].tolist()
    cell, key = cells[index]
    return as_rows(function(stream(root, key, number), **cell.arguments), cell.labels)
