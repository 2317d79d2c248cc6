"""`repeat`, and the random streams that make its results independent of who computes them."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from mmreport.errors import ModelError, whole_number
from mmreport.replicate.attempt import Outcome
from mmreport.replicate.progress import Progress
from mmreport.replicate.running import run


@dataclass(frozen=True, repr=False)
class Repeats:
    """What `repeat` found.

    Attributes
    ----------
    outcomes : list of Outcome
        Every replicate's `value`, `error` and `warning`, in order.
    seed : int
        The seed that gives these results again.
    """

    outcomes: list[Outcome]
    seed: int

    @property
    def values(self) -> list[Any]:
        """What the replicates that did not fail returned, in order."""
        return [outcome.value for outcome in self.outcomes if outcome.error is None]

    @property
    def errors(self) -> dict[int, str]:
        """Why each failed replicate failed, by its position."""
        return {position: each.error for position, each in enumerate(self.outcomes) if each.error is not None}

    @property
    def failed(self) -> int:
        """How many replicates raised an exception."""
        return len(self.errors)

    def __repr__(self) -> str:
        return f"Repeats({len(self.outcomes)} replicates, {self.failed} failed)"


def repeat(
    task: Callable[..., Any],
    count: int | Iterable[Any],
    *,
    seed: Any = None,
    workers: int | None = None,
    progress: Progress = None,
    label: str = "Replicates",
) -> Repeats:
    """Call a function many times, each time with its own random stream, on as many cores as pay.

    Parameters
    ----------
    task : callable
        Called as ``task(rng)``. It runs on a copy of what it refers to, so it must return all that it finds.
        An exception is recorded as that replicate's failure, and a warning is recorded and not shown.
    count : int or iterable
        The number of replicates; or items, for ``task(rng, item)`` to be called on each.
    seed : int or numpy.random.Generator, optional
        A replicate's stream depends on this and on its position alone.
    workers : int, optional
        The most processes to use, this one included. By default, as `joblib.parallel_config` says, or every core.
    progress : callable or bool, optional
        By default a long job shows a bar in a terminal or notebook, which False prevents. A function is called
        instead, as ``progress(done, total)`` in the calling thread. To cancel the job it raises any exception.
    label : str
        What the bar is called.

    Returns
    -------
    Repeats

    Examples
    --------
    >>> repeat(lambda rng, divisor: 6 // divisor, [1, 0, 3]).values
    [6, 2]
    """
    items = list(count) if isinstance(count, Iterable) and not isinstance(count, str) else None
    total = whole_number(count, "The number of replicates", least=0) if items is None else len(items)
    if not callable(task):
        raise ModelError(f"The task must be a function of a random generator, not {type(task).__name__}.")
    root, outcomes = root_seed(seed), dict[int, Outcome]()
    work = partial(_replicate, task, items, root)
    run(work, total, outcomes.__setitem__, workers=workers, progress=progress, label=label)
    return Repeats([outcomes[position] for position in range(total)], root)


def root_seed(seed: Any) -> int:
    """The number from which every stream derives: the seed itself, a draw from a generator, or fresh entropy."""
    if seed is None or isinstance(seed, np.random.Generator | np.random.SeedSequence):
        return int(np.random.default_rng(seed).integers(2**63))
    if not isinstance(seed, Integral) or int(seed) < 0:
        raise ModelError(f"The seed must be a whole number that is not negative, or a NumPy Generator, not {seed!r}.")
    return int(seed)


def generator(seed: Any) -> np.random.Generator:
    """The generator that was given, or a new one from a seed."""
    return seed if isinstance(seed, np.random.Generator) else np.random.default_rng(root_seed(seed))


def stream(root: int, *key: int) -> np.random.Generator:
    """The random stream with the given key, which is independent of every other."""
    return np.random.Generator(np.random.PCG64(np.random.SeedSequence(root, spawn_key=key)))


def _replicate(task: Callable[..., Any], items: list[Any] | None, root: int, position: int) -> Any:
    rng = stream(root, position)
    return task(rng) if items is None else task(rng, items[position])
