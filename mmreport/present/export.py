"""A fit as plain values, for JSON."""

import math
from typing import Any

import numpy as np
import pandas as pd

import mmreport
from mmreport.inference.coefficients import coef_table
from mmreport.inference.process_estimates import process_table
from mmreport.inference.record import Fitted
from mmreport.present import facts

FORMAT_VERSION = 1  # raise it when a key is removed or changes its meaning


def as_record(fitted: Fitted) -> dict[str, Any]:
    """Return the results at full precision. A value that is missing, infinite or unbounded is None."""
    model = fitted.model
    coefficients = coef_table(fitted)
    coefficients.loc[list(fitted.unbounded)] = math.nan
    varcorr = fitted.varcorr.copy()
    varcorr.loc[varcorr["group"].isin(fitted.separating_groups), "estimate"] = math.nan
    scalars = ("reml", "converged", "singular", "nobs", "n_parameters", "loglik", "aic", "bic", "sigma", "shape")
    record = {
        "format_version": FORMAT_VERSION,
        "mmreport_version": mmreport.__version__,
        "formula": model.formula,
        "family": model.family.name,
        "link": model.family.link.name,
        **{name: getattr(fitted, name) for name in scalars},
        "rows_given": model.rows_given,
        "dropped": dict(model.dropped),
        "notes": list(model.notes),
        "groups": facts.group_sizes(fitted),
        "coefficients": coefficients.reset_index(names="term").to_dict("records"),
        "redundant": list(fitted.redundant),
        "unbounded": list(fitted.unbounded),
        "varcorr": varcorr.to_dict("records"),
        "gp": process_table(fitted).reset_index().to_dict("records"),
        "messages": [{"kind": message.kind, "text": message.text} for message in fitted.messages],
    }
    return _plain(record)


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    if pd.isna(value) or value in (math.inf, -math.inf):
        return None
    return value.item() if isinstance(value, np.generic) else value
