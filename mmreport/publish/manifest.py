"""The record of a render: what went in, and every value that came out."""

import contextlib
import platform
import re
from collections.abc import Iterable, Mapping
from importlib import metadata
from pathlib import Path
from typing import Any

import mmreport
from mmreport.publish.execution import Run
from mmreport.publish.inputs import portable, text_digest
from mmreport.publish.page import TUTORIALS, Page

Manifest = dict[str, Any]

FORMAT_VERSION = 1  # raise it when a key is removed or changes its meaning
_PACKAGES = ("formulaic", "matplotlib", "nlopt", "numba", "numpy", "pandas", "plotnine", "scipy")
_IMPORT = re.compile(r"^\s*(?:import|from) +(\w+)", re.MULTILINE)
_SEED = re.compile(r"\b(?:(?:\w*seed|random_state) *= *\d+\b|(?:default_rng|seed|RandomState|SeedSequence)\(\d+\))")


def manifest_of(run: Run, folder: Path) -> Manifest:
    """Describe a run whose result will lie in `folder`."""
    page, base = run.page, base_of(run.page, folder)
    values, files = dict(run.values), dict(run.inputs.files)
    if page.model is not None:  # a report is handed its fit in a scratch file, and the data are the real input
        files.pop(values.pop("fit"), None)
        files |= {page.model["data"]: page.model["sha256"]} if page.model.get("data") else {}
    return {
        "format_version": FORMAT_VERSION,
        "source": source_of(page, folder),
        "parameters": _portable_values(values, base),
        "seeds": _seeds(page, values),
        "inputs": dict(sorted((portable(path, base), digest) for path, digest in files.items())),
        "versions": versions(imported_by(page)),
        "values": run.reported,
    }


def base_of(page: Page, folder: Path) -> Path:
    """Return where the names of inputs start from: a user's source, or else the `folder` of the result."""
    return folder if page.model is not None or page.path.is_relative_to(TUTORIALS) else page.path.parent


def source_of(page: Page, folder: Path) -> dict[str, Any]:
    """Say what to run again: a model's report, a tutorial, or a file as seen from `folder`."""
    if page.model is not None:
        model = {name: value for name, value in page.model.items() if name != "sha256"}
        return {"report": _portable_values(model, folder), "sha256": text_digest(page.body)}
    shipped = page.path.is_relative_to(TUTORIALS)
    name = {"tutorial": page.path.parent.name} if shipped else {"file": portable(page.path, folder)}
    return name | {"sha256": text_digest(page.source(page.front_matter))}


def imported_by(page: Page) -> set[str]:
    """Return the names of the modules that a page's cells import."""
    return {name for cell in page.cells for name in _IMPORT.findall(cell)}


def versions(modules: Iterable[str] = ()) -> dict[str, str]:
    """Return the versions of Python, of what mmreport computes with, and of the packages named as `modules` are."""
    found = {"mmreport": mmreport.__version__, "python": platform.python_version()}
    for name in sorted({*_PACKAGES, *modules} - set(found)):
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version({"sklearn": "scikit-learn"}.get(name, name))
    return found


def _portable_values(values: Mapping[str, Any], base: Path) -> dict[str, Any]:
    return {name: portable(value, base) if isinstance(value, Path) else value for name, value in values.items()}


def _seeds(page: Page, values: Mapping[str, Any]) -> list[str]:
    given = [f"{name}={value}" for name, value in values.items() if "seed" in name.lower() and isinstance(value, int)]
    written = (seed.replace(" ", "") for cell in page.cells for seed in _SEED.findall(cell))
    return list(dict.fromkeys([*given, *written]))
