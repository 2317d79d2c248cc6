"""`fit` and `Fit`: the front over the model, the core, inference and presentation."""

import warnings
from typing import Any

from mmreport.data.origin import file_origin
from mmreport.errors import ConvergenceWarning, ModelError, NuggetWarning
from mmreport.fitting.checking import Checking
from mmreport.fitting.means import Means
from mmreport.fitting.testing import Testing
from mmreport.fitting.uncertainty import Uncertainty
from mmreport.inference.classic import Classic
from mmreport.inference.engine import choose_method, problem_for
from mmreport.inference.process_checks import at_the_nugget
from mmreport.inference.record import Fitted
from mmreport.model import build_model
from mmreport.present.summary import summary
from mmreport.present.text import Block


class Fit(Testing, Means, Uncertainty, Checking):
    """A fitted mixed model, as `fit` returns it. Printing it shows its summary."""

    origin: dict[str, Any] | None = None  # the call that made it, if plain values can repeat that; for `verify`

    def refit(self, y: Any) -> "Fit":
        """Fit the same design to a new response, without building the design again.

        Parameters
        ----------
        y : array_like
            One value for each row used, on the modelled scale, such as a column from `simulate`. For the binomial
            family: successes, two columns of successes and failures, or the two original levels.
        """
        return _warned(self.refitted(y))

    def summary(self) -> Block:
        """The verdict, estimates and messages, as text in a terminal and as Markdown in a notebook or page."""
        return summary(self)

    def __repr__(self) -> str:
        return str(self.summary())

    def _repr_markdown_(self) -> str:
        return self.summary()._repr_markdown_()


def fit(
    formula: str,
    data: Any,
    family: str = "gaussian",
    *,
    link: str | None = None,
    reml: bool | None = None,
    weights: Any = None,
    nagq: int = 1,
    contrasts: Any = None,
    memberships: Any = None,
    procedure: Classic | None = None,
    start: Fitted | None = None,
) -> Fit:
    """Fit a mixed model.

    Parameters
    ----------
    formula : str
        In lme4's notation, such as ``"y ~ x + (x | g)"``.
    data : frame, dict or path
        A pandas or polars frame, a dict of columns, or a delimited file. It is not changed.
    family : {"gaussian", "poisson", "binomial", "negative_binomial", "gamma"}
    link : str, optional
        Binomial: "logit" (the default), "probit" or "cloglog". Gamma: "log" (the default) or "inverse".
    reml : bool, optional
        Whether to maximise the restricted likelihood, which is the default for a Gaussian model.
    weights : str or array_like, optional
        Prior weights, or the trials of a binomial proportion.
    nagq : int
        Points of adaptive quadrature along each random effect of a single grouping factor. 1 is Laplace's method.
    contrasts : dict, optional
        For each factor, "treatment", "sum", "helmert", "difference", "polynomial", a matrix or a DataFrame.
    memberships : optional
        The weights of a ``members(name)`` term: a DataFrame with a column for each member, a pair of a dense or sparse
        matrix and its labels, or a table with columns `row`, `member` and `weight`. For several terms, a dict by name.
    procedure : Classic, optional
        Search and judge as lme4 does, instead of by the default method.
    start : Fit, optional
        An earlier fit, whose variances start the search in the random terms that the two models share.

    Returns
    -------
    Fit

    Raises
    ------
    ModelError, DataError
        With the cause and the remedy.

    Warns
    -----
    ConvergenceWarning
        If the fit is not `converged`.
    NuggetWarning
        If the noise is too small for an exact Gaussian process to tell from its nugget.

    Examples
    --------
    >>> import mmreport as mm
    >>> fit = mm.fit("Reaction ~ Days + (Days | Subject)", mm.dataset("sleepstudy"))
    >>> fit.fixef.round(2).to_dict()
    {'Intercept': 251.41, 'Days': 10.47}
    """
    model = build_model(formula, data, family, link=link, weights=weights, contrasts=contrasts, memberships=memberships)
    method = choose_method(model, reml, nagq, procedure)
    if start is not None and not isinstance(start, Fitted):
        raise ModelError(f"start must be an earlier fit, not {type(start).__name__}. Most fits need none.")
    result = Fit.search(model, method, problem_for(model), start, with_vcov=True)
    codings = contrasts.values() if isinstance(contrasts, dict) else [contrasts]
    if all(isinstance(each, str | None) for each in (family, link, weights, memberships, procedure, *codings)):
        options = {"family": family, "link": link, "reml": method.reml if reml is not None else None, "nagq": int(nagq)}
        result.origin = {"formula": formula, "weights": weights, "contrasts": contrasts} | options | file_origin(data)
    return _warned(result)


def _warned(fit: Fit) -> Fit:
    if not fit.converged:
        warnings.warn(fit.messages[0].text, ConvergenceWarning, stacklevel=3)
    for text in at_the_nugget(fit):
        warnings.warn(text, NuggetWarning, stacklevel=3)
    return fit
