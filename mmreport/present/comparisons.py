"""Tables and sentences for likelihood-ratio tests: of single terms, and between fits."""

from functools import partial
from typing import Any

import pandas as pd

from mmreport.errors import ModelError
from mmreport.inference.deletions import drop1
from mmreport.inference.record import Fitted
from mmreport.present import cells, labels
from mmreport.present.inline import count, fixed, join, p_value
from mmreport.present.table import Column, Table
from mmreport.present.text import Text, code, joined

_tenths = partial(fixed, decimals=1)


def deletions_table(fitted: Fitted, *, label: str | None = "deletions") -> Table:
    """Tabulate the likelihood-ratio test of each term that can be dropped, as ``fit.drop1`` makes them."""
    tests = drop1(fitted)
    columns = [
        cells.names("Term dropped", fitted, tests.index),
        cells.column("Change in AIC", tests["aic_change"], _tenths),
        cells.column("Change in BIC", tests["bic_change"], _tenths),
        *_test_columns(tests),
    ]
    method = "Likelihood-ratio tests between maximum-likelihood fits. A positive change favours keeping the term."
    return Table(columns, "Single-term deletions", Text(joined(method, *_about_deletions(fitted, tests))), label)


def deletions_sentences(fitted: Fitted, limit: int = 8) -> Text:
    """Report the likelihood-ratio tests of the first `limit` terms that can be dropped."""
    tests = drop1(fitted)
    if tests.empty:
        return Text("The model has no fixed term to drop.")
    made = [f"for {code(labels.plain(fitted, row.Index))}, {_result(row)}" for row in tests.dropna().itertuples()]
    results = (
        f"Likelihood-ratio tests against maximum-likelihood fits without each term give: {'; '.join(made[:limit])}."
    )
    more = f"The table gives {count(len(made) - limit, 'more term')}." * (len(made) > limit)
    return Text(joined(results * bool(made), more, *_about_deletions(fitted, tests)))


def comparison_table(comparison: pd.DataFrame, *, label: str | None = "comparison") -> Table:
    """Tabulate what `mmreport.compare` returned."""
    tested = _tested(comparison)
    columns = [
        Column("Model", list(comparison.index), numeric=False),
        cells.column("Parameters", comparison["n_parameters"], count),
        cells.column("Log-lik.", comparison["loglik"], _tenths),
        cells.column("AIC", comparison["aic"], _tenths),
        cells.column("BIC", comparison["bic"], _tenths),
    ]
    if len(tested):
        against = [name if isinstance(name, str) else "" for name in comparison["against"]]
        columns += [Column("Against", against, numeric=False), *_test_columns(comparison)]
        columns += [cells.p_values(comparison["p_bootstrap"], "Bootstrap p")] if "draws" in comparison else []
    mixed = comparison["family"].nunique() > 1
    models = [
        f"{row.Index} is {code(row.formula)}{f' ({row.family})'.replace('_', ' ') * mixed}"
        for row in comparison.itertuples()
    ]
    method = "The tests are likelihood-ratio tests." * bool(len(tested))
    note = Text(joined(f"Here {'; '.join(models)}.", method, *_about_comparison(comparison)))
    return Table(columns, "Comparison of models", note, label)


def comparison_sentences(comparison: pd.DataFrame) -> Text:
    """Report the tests in what `mmreport.compare` returned, and which models AIC and BIC prefer."""
    tests = [
        f"The likelihood-ratio test of {row.Index} against {row.against} gives {_result(row)}"
        + (f" (by parametric bootstrap, {p_value(row.p_bootstrap)})." if "draws" in comparison else ".")
        for row in _tested(comparison).itertuples()
    ]
    aic, bic = (
        f"for {values.idxmin()}, by {_tenths(values.nsmallest(2).diff().iloc[1])}"
        for values in (comparison["aic"], comparison["bic"])
    )
    return Text(joined(*tests, f"AIC is lowest {aic}, and BIC {bic}.", *_about_comparison(comparison)))


def _tested(comparison: pd.DataFrame) -> pd.DataFrame:
    if not isinstance(comparison, pd.DataFrame) or "refitted" not in comparison.attrs:
        raise ModelError("Give this the result of compare(), as in comparison(mm.compare(small, large)).")
    return comparison[comparison["against"].notna()]


def _test_columns(tests: pd.DataFrame) -> list[Column]:
    statistics = [cells.column("χ²", tests["statistic"], fixed), cells.column("df", tests["df"], count)]
    return [*statistics, cells.p_values(tests["p_value"])]


def _result(row: Any) -> str:
    return f"χ²({count(row.df)})\u00a0=\u00a0{fixed(row.statistic)}, {p_value(row.p_value)}"


def _about_deletions(fitted: Fitted, tests: pd.DataFrame) -> list[str]:
    kept = any(term.variables and label not in tests.index for label, term in fitted.model.terms.items())
    idle = [code(term) for term in tests.index[tests["df"] == 0]]
    doubtful = [code(term) for term in tests.index[~tests["converged"].astype(bool)]]
    return [
        "A term that an interaction contains is not dropped." * kept,
        f"There is no test of {join(idle)}, which other terms can replace." * bool(idle),
        f"A fit did not converge, so the results for {join(doubtful)} are provisional." * bool(doubtful),
    ]


def _about_comparison(comparison: pd.DataFrame) -> list[str]:
    tested, said = _tested(comparison), []
    if comparison.attrs["reml"]:
        said.append("The likelihoods are restricted (REML), since the models share their fixed effects.")
    if comparison.attrs["refitted"]:
        said.append("REML fits were refitted by maximum likelihood.")
    if untested := [name for name in comparison.index[1:] if name not in tested.index]:
        said.append(
            f"There is no test of {join(untested)}: no smaller model is nested in it and fitted in the same way."
        )
    if boundary := list(tested.index[tested["boundary"]]):
        said.append(f"For {join(boundary)} a variance is tested at zero, so the chi-square p-value is conservative.")
    if "draws" in comparison and len(tested):
        draws, failed = tested["draws"].iloc[0], join(count(n) for n in tested["failed"])
        each = " for each test" * (len(tested) > 1)
        said.append(f"The bootstrap made {count(draws, 'draw')}{each}, of which {failed} failed.")
    if doubtful := list(comparison.index[~comparison["converged"]]):
        said.append(f"The results are provisional, because {join(doubtful)} did not converge.")
    return said
