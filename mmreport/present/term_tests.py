"""Tables and sentences for tests of terms and of linear hypotheses."""

import math
from typing import Any

import pandas as pd

from mmreport.inference.anova import anova, covariates_at_zero
from mmreport.inference.combinations import SATTERTHWAITE
from mmreport.inference.hypotheses import linear_test
from mmreport.inference.record import Fitted
from mmreport.present import cells, facts, labels
from mmreport.present.inline import count, fixed, join, p_value
from mmreport.present.table import Column, Table
from mmreport.present.text import Text, code, joined

_TYPES = {2: "Type II", 3: "Type III"}


def anova_table(fitted: Fitted, type: int = 3, df: str = SATTERTHWAITE, *, label: str | None = "anova") -> Table:
    """Tabulate the Type III or Type II test of each fixed term, as ``fit.anova`` makes them."""
    tests = anova(fitted, type, df)
    note = Text(joined(f"{_method(fitted, df)}.", *_cautions(fitted, tests, type), facts.provisional(fitted)))
    columns = [cells.names("Term", fitted, tests.index), *_joint_columns(tests)]
    return Table(columns, f"{_TYPES[type]} tests of the fixed terms", note, label)


def anova_sentences(fitted: Fitted, type: int = 3, df: str = SATTERTHWAITE, limit: int = 8) -> Text:
    """Report the tests of the first `limit` fixed terms, with their method and where they hold."""
    tests = anova(fitted, type, df)
    if tests.empty:
        return Text("The model has no fixed term to test.")
    made = [f"for {code(labels.plain(fitted, row.Index))}, {_result(row)}" for row in tests.dropna().itertuples()]
    results = f"{_TYPES[type]} {_method(fitted, df)} give: {'; '.join(made[:limit])}." * bool(made)
    more = f"The table gives {count(len(made) - limit, 'more term')}." * (len(made) > limit)
    return Text(joined(facts.provisional(fitted), results, more, *_cautions(fitted, tests, type)))


def hypothesis_table(
    fitted: Fitted,
    hypothesis: Any,
    rhs: Any = None,
    *,
    joint: bool = True,
    df: str = SATTERTHWAITE,
    level: float = 0.95,
    label: str | None = "hypothesis",
) -> Table:
    """Tabulate the tests of equations in the coefficients, as ``fit.test`` makes them."""
    tests = linear_test(fitted, hypothesis, rhs, df, joint, level)
    stated = Column("Hypothesis", [labels.plainly(fitted, text) for text in tests.index], numeric=False)
    if joint:
        columns, method = [stated, *_joint_columns(tests)], _method(fitted, df)
    else:
        columns = [stated, *cells.estimates(tests, "Estimate", level)]
        method = f"{facts.inference_method(fitted, df)}, with no adjustment for their number"
    lost = "A hypothesis about an unbounded coefficient has no test." * bool(tests["p_value"].isna().any())
    note = Text(joined(f"{method}.", lost, facts.provisional(fitted)))
    return Table(columns, f"Linear hypotheses{facts.on_scale(fitted)}", note, label)


def hypothesis_sentence(fitted: Fitted, hypothesis: Any, rhs: Any = None, *, df: str = SATTERTHWAITE) -> Text:
    """Report the joint test of equations in the coefficients."""
    (row,) = linear_test(fitted, hypothesis, rhs, df).itertuples()
    subject = f"The hypothesis {code(labels.plainly(fitted, row.Index))}{facts.on_scale(fitted)}"
    if math.isnan(row.p_value):
        return Text(joined(f"{subject} cannot be tested in this way with these data.", facts.provisional(fitted)))
    method = _method(fitted, df).replace("tests", "test")
    return Text(joined(f"{subject} gives {_result(row)} ({method}).", facts.provisional(fitted)))


def _method(fitted: Fitted, df: str) -> str:
    source = facts.df_source(fitted, df)
    return f"F tests with {source} degrees of freedom" if source else "Wald chi-square tests"


def _joint_columns(tests: pd.DataFrame) -> list[Column]:
    finite = tests["den_df"].lt(math.inf).any()
    return [
        cells.column("df", tests["num_df"], count),
        *([cells.column("Denominator df", tests["den_df"], cells.degrees)] if finite else []),
        cells.column("F" if finite else "χ²", tests["statistic"], fixed),
        cells.p_values(tests["p_value"]),
    ]


def _result(row: Any) -> str:
    name = f"χ²({row.num_df})" if math.isinf(row.den_df) else f"F({row.num_df}, {cells.degrees(row.den_df)})"
    return f"{name} = {fixed(row.statistic)}, {p_value(row.p_value)}".replace(" = ", "\u00a0=\u00a0")


def _cautions(fitted: Fitted, tests: pd.DataFrame, type: int) -> list[str]:
    """Say what the tests of terms inside interactions mean, and why any term has no test."""
    terms, said = fitted.model.terms, []
    if any(len(term.variables) > 1 for term in terms.values()):
        said += (
            _about_type_3(fitted) if type == 3 else ["Each term is tested without the interactions that contain it."]
        )
    if confounded := list(tests.index[tests["num_df"] == 0]):
        said.append(f"There is no test of {join(map(code, confounded))}, which other terms determine.")
    if failed := list(tests.index[(tests["num_df"] > 0) & tests["p_value"].isna()]):
        separated = "the data are separated; a likelihood-ratio test is still possible"
        reason = separated if fitted.unbounded else "there are too few groups for this method"
        said.append(f"There is no test of {join(map(code, failed))}, because {reason}.")
    if fitted.redundant and not confounded:
        said.append("Some columns are redundant, so the tests cover only what the data can estimate.")
    return said


def _about_type_3(fitted: Fitted) -> list[str]:
    terms, where = [term for term in fitted.model.terms.values() if term.variables], dict[str, list[str]]()
    for term in terms:
        if covariates := covariates_at_zero(fitted, term):
            zero = f"{join(map(code, covariates))} {'is' if len(covariates) == 1 else 'are'} zero"
            where.setdefault(zero, []).append(code(labels.plain(fitted, term.label)))
    said = [f"The test of {join(names, 'or')} is made where {zero}." for zero, names in where.items()]
    crossed = any(len(term.variables) > 1 and any(v.is_factor for v in term.variables) for term in terms)
    return ["A term is averaged equally over the levels of any factor that it interacts with."] * crossed + said
