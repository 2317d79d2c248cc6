"""`all_fit`: one model under each of the classic procedure's optimisers."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mmreport.core.classic.optimisers import OPTIMISERS
from mmreport.errors import ModelError, one_of
from mmreport.fitting import Fit
from mmreport.inference.classic import Classic, StoppedError
from mmreport.inference.engine import Method
from mmreport.inference.result_frame import ResultFrame
from mmreport.present import inline, tables
from mmreport.present.text import Block, Paragraph, Stack, Text
from mmreport.replicate.progress import Progress, with_progress
from mmreport.workflows.diagnosis import STALLED, WRONG_ERROR, certified_fit

_EVALUATIONS = 100_000  # what lme4's allFit allows each optimiser
_CERTIFIED = "(certified fit)"


@dataclass(frozen=True, eq=False, repr=False)
class AllFit(Block):
    """The same model from several optimisers. Printing it compares them with each other and with the certified fit.

    Attributes
    ----------
    fits : dict of Fit
        By optimiser, for those that gave a fit.
    failures : dict of str
        The error of each optimiser that did not.
    certified : Fit
        The default fitter's fit.
    """

    fits: dict[str, Fit]
    failures: dict[str, str]
    certified: Fit

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """The coefficients, with a row for each optimiser."""
        return self._by_optimiser({name: fit.fixef for name, fit in self.fits.items()})

    @cached_property
    def std_errors(self) -> pd.DataFrame:
        """Their standard errors, as lme4 would print them."""
        return self._by_optimiser({name: _errors(fit) for name, fit in self.fits.items()})

    @cached_property
    def sds(self) -> pd.DataFrame:
        """The standard deviations of the random effects."""
        return self._by_optimiser({name: _sds(fit) for name, fit in self.fits.items()})

    @cached_property
    def table(self) -> pd.DataFrame:
        """By optimiser: `loglik`, its `shortfall` from the certified fit, `evaluations`, each estimate, `messages`."""
        rows = {
            name: [fit.loglik, self.certified.loglik - fit.loglik, fit.evaluations] for name, fit in self.fits.items()
        }
        search = self._by_optimiser(
            {name: pd.Series(row, ["loglik", "shortfall", "evaluations"]) for name, row in rows.items()}
        )
        messages = {name: _kinds(fit) for name, fit in self.fits.items()} | self.failures
        parts = [search, self.estimates, self.std_errors.rename(columns="SE({})".format), self.sds]
        return ResultFrame(pd.concat([*parts, pd.Series(messages, name="messages")], axis=1).rename_axis("optimiser"))

    def _by_optimiser(self, rows: dict[str, pd.Series]) -> pd.DataFrame:
        return pd.DataFrame(rows).T.reindex([*self.fits, *self.failures]).rename_axis("optimiser")

    def __str__(self) -> str:
        return str(self._description())

    def markdown(self, *, quarto: bool) -> str:
        """Return the comparison."""
        return self._description().markdown(quarto=quarto)

    def _description(self) -> Block:
        if not self.fits:
            return Paragraph(
                Text(f"Every optimiser stopped with an error, such as: {next(iter(self.failures.values()))}")
            )
        search = self.table.iloc[:, [0, 1, 2, -1]].set_axis(
            ["Log-likelihood", "Shortfall", "Evaluations", "Messages"], axis=1
        )
        formats = dict.fromkeys(search.columns[:2], lambda x: inline.fixed(x, 4)) | {
            "Evaluations": lambda x: inline.fixed(x, 0)
        }
        estimates = self.estimates.T.assign(**{_CERTIFIED: self.certified.fixef})
        errors = self.std_errors.T.assign(**{_CERTIFIED: _errors(self.certified)})
        digits = dict.fromkeys(estimates.columns, lambda x: inline.significant(x, 4))
        return Stack(
            [
                tables.table(
                    search.rename_axis("Optimiser"),
                    "The searches",
                    formats=formats,
                    note="Shortfall is from the certified maximum.",
                ),
                tables.table(estimates, "Estimates", formats=digits),
                tables.table(errors, "Standard errors", formats=digits),
                Paragraph(Text(self._reading())),
            ]
        )

    def _reading(self) -> str:
        tried = inline.count(len(self.table), "optimiser")
        reached = [fit for fit in self.fits.values() if self.certified.loglik - fit.loglik <= STALLED]
        wrong = sum((abs(_errors(fit) / _errors(self.certified) - 1) > WRONG_ERROR).any() for fit in reached)
        stopped = f" and {len(self.failures)} stopped with an error" * bool(self.failures)
        said = f"Of {tried}, {len(reached) or 'none'} reached the maximum{stopped}."
        if wrong:
            said += (
                f" At the maximum, {wrong} gave a standard error that is wrong by over {inline.percent(WRONG_ERROR)}. "
                "They all find it in lme4's way, so their agreement on it proves nothing."
            )
        return said


def all_fit(
    fit: Fit, optimisers: Sequence[str] | None = None, *, start: str = "independent", progress: Progress = None
) -> AllFit:
    """Refit a model by the classic procedure with each optimiser, as lme4's ``allFit`` does.

    Parameters
    ----------
    fit : Fit
        Gaussian, Poisson or binomial. A classic fit's other options are kept.
    optimisers : sequence of str, optional
        By default all six of `Classic`'s.
    start : {"independent", "estimates"}
        Whether each search starts afresh, or from the fit's own estimates. The second is lme4's default, and a weak
        test: a search that starts where another stalled often stays there.
    progress : callable or bool, optional
        As for `study`.

    Returns
    -------
    AllFit
    """
    one_of(start, ("independent", "estimates"), "start")
    names = [optimisers] if isinstance(optimisers, str) else list(optimisers or OPTIMISERS)
    certified, base = certified_fit(fit, "all_fit"), fit.method.procedure or Classic()
    if fit.method.nagq > 1:
        raise ModelError("all_fit uses the classic procedure, which has no quadrature. Fit again without nagq.")
    procedures = {name: replace(base, optimiser=name, start=None, max_evaluations=_EVALUATIONS) for name in names}
    fits, failures = {}, {}
    for name, procedure in with_progress(procedures.items(), progress, "Optimisers"):
        try:
            method = Method(fit.reml, procedure=procedure)
            fits[name] = Fit.search(fit.model, method, fit.problem, fit if start == "estimates" else None)
        except StoppedError as error:
            failures[name] = error.reason
    return AllFit(fits, failures, certified)


def _errors(fit: Fit) -> pd.Series:
    return pd.Series(np.sqrt(np.diag(fit.vcov)), fit.fixef.index)


def _sds(fit: Fit) -> pd.Series:
    return pd.Series(
        {
            f"SD({name} | {e.term.group})": sd
            for e in fit.effects
            for name, sd in zip(e.term.columns, e.sds, strict=True)
        }
    )


def _kinds(fit: Fit) -> str:
    kinds = dict.fromkeys(kind.replace("_", " ") for kind, _ in (fit.classic.notes if fit.classic else ()))
    return ", ".join(kinds) or "none"
