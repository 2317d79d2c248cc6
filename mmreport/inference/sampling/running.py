"""`sample`: from a fit to draws from its posterior distribution."""

import warnings
from collections.abc import Callable
from functools import partial
from numbers import Real
from typing import TYPE_CHECKING, Any

import numpy as np

from mmreport.core.threads import blas_threads
from mmreport.errors import ConvergenceWarning, ModelError, one_of, whole_number
from mmreport.inference.record import Fitted
from mmreport.inference.sampling.beliefs import Beliefs
from mmreport.inference.sampling.coordinates import Coordinates
from mmreport.inference.sampling.density import Density, standard_axes
from mmreport.replicate.progress import Progress, reporting
from mmreport.replicate.repetition import root_seed, stream

if TYPE_CHECKING:
    from mmreport.inference.sampling.posterior import Posterior

_MOST_VALUES = 250_000_000  # 2 GB of draws


def sample(
    fitted: Fitted,
    draws: int,
    warmup: int,
    chains: int,
    priors: Any,
    latent: str,
    target_accept: float,
    seed: Any,
    workers: int | None,
    progress: Progress,
) -> "Posterior":
    """Check the options, run the chains, and draw the random effects that go with each point."""
    counts = whole_number(draws, "draws", 10), whole_number(warmup, "warmup", 20), whole_number(chains, "chains", 2)
    if not (isinstance(target_accept, Real) and 0 < target_accept < 1):
        raise ModelError(f"target_accept must lie between 0 and 1, such as 0.95, not {target_accept!r}.")
    workers = None if workers in (None, -1) else whole_number(workers, "The number of workers")
    one_of(latent, ("integrate", "sample", "omit"), "latent")
    coordinates, root = Coordinates(fitted), root_seed(seed)
    beliefs, effects = Beliefs(coordinates, priors), 0 if latent == "omit" else fitted.problem.pattern.size
    _refuse_too_many(draws * chains, len(coordinates.parameters), effects)
    _require_the_extra()
    from mmreport.inference.sampling.nuts import Settings, run_chains
    from mmreport.inference.sampling.posterior import Posterior

    direct, rng, steps = latent == "sample" and effects > 0, stream(root, 0), chains * (warmup + draws)
    make_density = partial(Density, fitted, beliefs, direct)
    total = steps + (chains * draws // 4 if effects else 0)  # drawing the effects costs about a quarter of a step
    with blas_threads(fitted.problem.pattern.largest_square), reporting(progress, 0, total, "Sampling") as report:
        axes, settings = standard_axes(Density(fitted, beliefs)), Settings(*counts, float(target_accept), workers)
        points, statistics = run_chains(make_density, axes, settings, int(rng.integers(2**63)), report)
        drawn = _effects(make_density(), points, rng, lambda done: report(steps + done // 4)) if effects else None
        report(total)
    posterior = Posterior.of(coordinates, points, drawn, statistics, beliefs.priors, direct, root)
    if not posterior.converged:
        warnings.warn(posterior.messages[0].text, ConvergenceWarning, stacklevel=3)
    return posterior


def _refuse_too_many(draws: int, parameters: int, effects: int) -> None:
    if not parameters:
        raise ModelError("The model has no parameters to sample. Add a fixed or random term.")
    if (values := draws * (parameters + effects)) > _MOST_VALUES:
        raise ModelError(
            f"{draws:,} draws of {parameters + effects:,} values would need {values / 125e6:,.1f} "
            "GB, and the limit is 2 GB. Take fewer draws, or leave out the random effects with latent='omit'."
        )


def _require_the_extra() -> None:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", category=FutureWarning, module="arviz")  # news of its next version
            import arviz  # noqa: F401
            import nutpie  # noqa: F401
    except ImportError as error:
        raise ModelError(
            f"Sampling needs nutpie and ArviZ ({error}). Install the extra: pip install 'mmreport[sample]'."
        ) from None


def _effects(
    density: Density, points: np.ndarray, rng: np.random.Generator, report: Callable[[int], None]
) -> np.ndarray:
    """The whitened effects, as (chain, draw, effect)."""
    flat = points.reshape(-1, points.shape[2])
    drawn = np.empty((len(flat), density.coordinates.fitted.problem.pattern.size))
    for done, point in enumerate(flat):
        drawn[done] = density.effects(point, rng)
        report(done)
    return drawn.reshape(*points.shape[:2], -1)
