"""Keeps docs/api.md in step with the docstrings."""

import inspect
import re
import runpy
from pathlib import Path

import mmreport as mm

DOCS = Path(__file__).parents[1] / "docs"
PAGE = (DOCS / "api.md").read_text("utf-8")


def test_the_reference_is_up_to_date():
    current = runpy.run_path(str(DOCS / "make_api.py"))["reference"]() == PAGE
    assert current, "docs/api.md is stale: run python docs/make_api.py"


def test_every_public_name_is_described():
    names = [f"mm.{name}" for name in mm.__all__]
    for name in mm.__all__:
        if inspect.ismodule(namespace := getattr(mm, name)):
            names += [f"mm.{name}.{each}" for each in namespace.__all__]
    names += [f"Fit.{name}" for name in ("fixef", "varcorr", "anova", "confint", "marginal_means", "check")]
    described = re.findall(r"^#+ (\S+)\n\n(?:`\w+\(.*\)`\n\n)?+[^#]", PAGE, re.MULTILINE)
    assert sorted({*names} - {*described}) == []
