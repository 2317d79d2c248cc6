"""Whether the chains can be trusted, as messages."""

from collections.abc import Iterator

import arviz
import numpy as np
import pandas as pd

from mmreport.inference.engine import is_gaussian
from mmreport.inference.messages import Message
from mmreport.inference.record import Fitted

FAILURES = ("r_hat", "effective_size", "divergences")
_MOST_R_HAT, _LEAST_SIZE = 1.01, 100  # the second is for each chain


def mixing(chains: np.ndarray, names: list[str]) -> pd.DataFrame:
    """The bulk and tail effective sizes and the rank-normalised R-hat of draws shaped (chain, draw, quantity)."""
    with np.errstate(all="ignore"):  # a chain that never moved has no variance
        rows = [
            (arviz.ess(each, method="bulk"), arviz.ess(each, method="tail"), arviz.rhat(each))
            for each in chains.transpose(2, 0, 1)
        ]
    return pd.DataFrame(rows, pd.Index(names, name="parameter"), ["ess_bulk", "ess_tail", "r_hat"])


def about_the_chains(table: pd.DataFrame, diverging: np.ndarray, direct: bool) -> Iterator[Message]:
    """Messages for what `mixing` found, and for divergent transitions."""
    other = ", or integrate the random effects out with latent='integrate'" if direct else ""
    r_hat, sizes = table["r_hat"].fillna(np.inf), table[["ess_bulk", "ess_tail"]].fillna(0).min(axis=1)
    if r_hat.max() >= _MOST_R_HAT:
        yield Message(
            "r_hat",
            f"The chains disagree: R-hat is {r_hat.max():.3f} for {r_hat.idxmax()}, and should be below {_MOST_R_HAT}. "
            f"Do not report these draws. Take more draws and a longer warmup{other}.",
        )
    if sizes.min() < (wanted := _LEAST_SIZE * len(diverging)):
        yield Message(
            "effective_size",
            f"The draws of {sizes.idxmin()} are worth only {sizes.min():.0f} independent ones, and an interval needs "
            f"about {wanted}. Take more draws{other}.",
        )
    if diverging.any():
        yield Message(
            "divergences",
            f"{diverging.sum():,} of {diverging.size:,} transitions diverged, so the chains may have missed a part of "
            f"the posterior. Raise target_accept towards 1, or give the SDs tighter priors{other}.",
        )


def about_the_model(fitted: Fitted, direct: bool) -> Iterator[Message]:
    """Messages for an approximate likelihood, and those of the fit that sampling does not cure."""
    if fitted.problem.terms and not direct and not is_gaussian(fitted.model):
        method = "quadrature" if fitted.method.nagq > 1 else "Laplace's method"
        yield Message(
            "approximate",
            f"This posterior is approximate: the random effects are integrated out by {method}, and any draws of them "
            "come from a normal distribution. That is least accurate for binary responses or small counts in small "
            "groups. latent='sample' makes no approximation.",
        )
    yield from (message for message in fitted.messages if message.kind in ("nugget", "small_k"))
