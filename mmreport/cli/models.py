"""The commands that fit a model to a file. Their docstrings are their help."""

import argparse
import dataclasses
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mmreport
from mmreport.cli.terminal import tell
from mmreport.errors import ModelError

if TYPE_CHECKING:
    from mmreport.fitting import Fit


def fit(options: argparse.Namespace) -> None:
    """Fit a model and print its summary."""
    from mmreport.present.export import as_record
    from mmreport.present.summary import summary

    fit = _fit_model(options)
    print(json.dumps(as_record(fit), indent=2, allow_nan=False) if options.json else summary(fit))
    if options.json and not fit.converged:
        tell('warning: the fit did not converge; see "messages"')


def report(options: argparse.Namespace) -> None:
    """Fit a model and write its report."""
    from mmreport.publish.output import Output

    default = Path(options.data).name.partition(".")[0] + "-report"
    output = Output.checked(options.output or default, options.to, data=options.data)
    settings = {name: value for name in ("criterion", "alpha", "protect") if (value := vars(options)[name]) is not None}
    if settings and not options.reduce:
        raise ModelError(f"--{next(iter(settings))} belongs to a reduction. Add --reduce.")
    fit = _fit_model(options)
    reduction = mmreport.reduce(fit, **settings) if options.reduce else None
    for message in (reduction.fit if reduction else fit).messages:
        tell(f"note: {message.text}")
    print(mmreport.report(reduction or fit, output.path, options.title))


def diagnose(options: argparse.Namespace) -> None:
    """Fit a model as lme4 does, and explain its warnings."""
    procedure = mmreport.Classic(options.optimiser, autoscale=options.autoscale)
    fit = _fit_model(options, procedure=procedure)
    print(mmreport.diagnose(fit))
    if options.all_fit:
        print(f"\n{mmreport.all_fit(fit)}")


def _fit_model(options: argparse.Namespace, **extra: Any) -> "Fit":
    from mmreport.data.options import Options
    from mmreport.data.origin import file_origin
    from mmreport.data.reading import file_table

    reading = Options(**{field.name: getattr(options, field.name) for field in dataclasses.fields(Options)})
    fit = mmreport.fit(
        options.formula,
        file_table(options.data, reading),
        family=options.family,
        link=options.link,
        reml=False if options.ml else None,
        weights=options.weights,
        nagq=options.nagq,
        contrasts=dict(options.contrasts) or None,
        **extra,
    )
    if fit.origin:
        fit.origin |= file_origin(options.data) | {"reading": dataclasses.asdict(reading)}
    return fit
