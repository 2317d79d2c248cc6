"""`diagnose`: what a fit's warnings mean, learnt by comparing it with the certified fit of the same model."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from mmreport.errors import ModelError
from mmreport.fitting import Fit
from mmreport.inference.classic import StoppedError
from mmreport.inference.result_frame import ResultFrame
from mmreport.present.text import Block, Text
from mmreport.workflows.diagnosis_text import account, paragraph
from mmreport.workflows.recoding import Recoding, predictor_table, rank_suspects, recode

STALLED = 0.01  # in log-likelihood
WRONG_ERROR = 0.1  # as a share of the certified standard error


@dataclass(frozen=True, eq=False, repr=False)
class Diagnosis(Block):
    """A fit beside the certified fit of the same model. Printing it gives the whole account.

    Attributes
    ----------
    fit, certified : Fit
    """

    fit: Fit
    certified: Fit

    @cached_property
    def verdict(self) -> str:
        """The first that holds of "stalled", "wrong_standard_error", "singular", "false_warning" and "sound".

        It is "no_maximum" if the default fitter cannot certify a maximum either, as under separation.
        """
        if not self.certified.converged:
            return "no_maximum"
        if self.shortfall > STALLED:
            return "stalled"
        if self.wrong_errors:
            return "wrong_standard_error"
        if self.certified.singular:
            return "singular"
        return "false_warning" if self.warnings else "sound"

    @property
    def shortfall(self) -> float:
        """How far the fit's log-likelihood is below the certified one."""
        return self.certified.loglik - self.fit.loglik

    @property
    def warnings(self) -> tuple[str, ...]:
        """The texts of the fit's messages about its search."""
        if self.fit.classic:
            return tuple(text for _, text in self.fit.classic.notes)
        return () if self.fit.converged else (self.fit.messages[0].text,)

    @cached_property
    def differences(self) -> pd.DataFrame:
        """By coefficient: both estimates and errors, the `shift` in certified errors, and the `error_ratio`."""
        error, certified_error = (np.sqrt(np.diag(fit.vcov)) for fit in (self.fit, self.certified))
        with np.errstate(invalid="ignore"):  # an unbounded coefficient has no ratio
            columns = {
                "estimate": self.fit.fixef,
                "certified_estimate": self.certified.fixef,
                "shift": (self.fit.fixef - self.certified.fixef) / certified_error,
                "std_error": error,
                "certified_std_error": certified_error,
                "error_ratio": error / certified_error,
            }
        return ResultFrame(columns)

    @property
    def wrong_errors(self) -> tuple[str, ...]:
        """The coefficients whose standard error is more than 10% from the certified one."""
        return tuple(self.differences.index[abs(self.differences["error_ratio"] - 1) > WRONG_ERROR])

    @cached_property
    def predictors(self) -> pd.DataFrame:
        """Each numeric predictor's `mean`, `sd` and `offset` from zero in SDs; and whether it is `far` or `uneven`."""
        return predictor_table(self.fit.model)

    @cached_property
    def suspects(self) -> list[str]:
        """The predictors that lie far from zero or on an awkward scale, the likeliest cause of trouble first."""
        slopes = {column for term in self.fit.model.design.random for column in term.columns}
        return rank_suspects(self.predictors, slopes if self.verdict == "stalled" else set(self.wrong_errors))

    @property
    def culprit(self) -> str | None:
        """The predictor to blame; None if nothing went wrong, or if no predictor's coding explains it."""
        return self.suspects[0] if self.suspects and self._troubled else None

    @cached_property
    def recoding(self) -> Recoding | None:
        """New columns that leave the model as it is, with the formula and the fit that they give; None if no use."""
        try:
            return recode(self.fit, self.certified, self.predictors, self.suspects) if self._troubled else None
        except StoppedError:
            return None

    @cached_property
    def recoded(self) -> "Diagnosis | None":
        """The diagnosis of the recoded fit, which shows whether the recoding helps."""
        return diagnose(self.recoding.fit) if self.recoding else None

    @property
    def paragraph(self) -> Text:
        """What to write in a paper's methods."""
        return paragraph(self)

    @property
    def _troubled(self) -> bool:
        beyond_singular = self.fit.classic and any(kind != "singular" for kind, _ in self.fit.classic.notes)
        return self.verdict in ("stalled", "wrong_standard_error", "false_warning") or (
            self.verdict == "singular" and bool(beyond_singular)
        )

    def __str__(self) -> str:
        return str(account(self))

    def markdown(self, *, quarto: bool) -> str:
        """Return the account."""
        return account(self).markdown(quarto=quarto)


def diagnose(fit: Fit) -> Diagnosis:
    """Say whether a fit is right, and why it warned.

    To judge a warning from lme4, fit the model with ``procedure=Classic()`` and pass that.

    Returns
    -------
    Diagnosis

    Examples
    --------
    >>> import mmreport as mm
    >>> fit = mm.fit("Reaction ~ Days + (Days | Subject)", mm.dataset("sleepstudy"), procedure=mm.Classic())
    >>> mm.diagnose(fit).verdict
    'sound'
    """
    return Diagnosis(fit, certified_fit(fit, "diagnose"))


def certified_fit(fit: Fit, tool: str) -> Fit:
    """The default fitter's best fit of the same model, from its own start and from this fit's estimates."""
    if not isinstance(fit, Fit):
        raise ModelError(f"{tool} takes the result of mm.fit, not {type(fit).__name__}.")
    method = replace(fit.method, procedure=None)
    fresh = Fit.search(fit.model, method, fit.problem) if fit.classic or not fit.converged else fit
    if fresh.converged and fresh.loglik > fit.loglik - STALLED / 10:
        return fresh
    onward = Fit.search(fit.model, method, fit.problem, start=fit)
    return max(fresh, onward, key=lambda each: (each.converged, each.loglik))
