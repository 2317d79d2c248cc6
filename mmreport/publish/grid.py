"""One page, rendered for every combination of some parameters."""

import itertools
import math
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from mmreport.errors import ParameterError, RenderError
from mmreport.publish.execution import Progress
from mmreport.publish.output import Output, suffix_for
from mmreport.publish.page import Page, read_page
from mmreport.publish.parameter import as_typed
from mmreport.publish.render import render

_MOST_PAGES = 1000


def render_grid(
    page: str | os.PathLike[str] | Page,
    grid: Mapping[str, Iterable[Any]],
    output: str | os.PathLike[str] | None = None,
    *,
    parameters: Mapping[str, Any] | None = None,
    to: str | None = None,
    progress: Progress | None = None,
) -> list[Path]:
    """Render a page once for each combination of values, and return the files.

    Parameters
    ----------
    page, parameters, to, progress
        As for `render`. `parameters` holds the values that all the pages share.
    grid : mapping
        The values of each parameter that varies, as in ``{"species": ["wren", "robin"]}``.
    output : str or Path, optional
        A folder, or a pattern such as ``"reports/{species}.pdf"``. Missing folders are made. By default the files are
        named after the page and the values, in the current folder.

    Raises
    ------
    RenderError
        Before anything runs, if a value is not allowed or two pages would share a name. If some pages fail, the
        others are still written, and the error counts and names the failures.
    """
    page = page if isinstance(page, Page) else read_page(page)
    shared, settings = dict(parameters or {}), _combinations(grid)
    if both := shared.keys() & grid.keys():
        raise ParameterError(f"{min(both)} is given both one value and several. Give it once.")
    checked = [page.values(shared | setting) for setting in settings]
    paths = [_path(page, {name: values[name] for name in grid}, output, to) for values in checked]
    _prepare(paths, to)
    failures = []
    for path, values in zip(paths, checked, strict=True):
        try:
            render(page, path, parameters=values, to=to, progress=progress)
        except RenderError as error:
            failures.append(f"{path}: {error}")
    if failures:
        written = " The others were written." * (len(failures) < len(paths))
        raise RenderError("\n\n".join([f"{len(failures)} of the {len(paths)} pages failed.{written}", *failures]))
    return paths


def _combinations(grid: Mapping[str, Iterable[Any]]) -> list[dict[str, Any]]:
    lists = [[*each] if isinstance(each, Iterable) and not isinstance(each, str) else [each] for each in grid.values()]
    if not 0 < (total := math.prod(map(len, lists))) <= _MOST_PAGES:
        raise ParameterError(f"The grid has {total:,} combinations. Give it between 1 and {_MOST_PAGES:,}.")
    return [dict(zip(grid, values, strict=True)) for values in itertools.product(*lists)]


def _path(page: Page, setting: dict[str, Any], output: str | os.PathLike[str] | None, to: str | None) -> Path:
    words = {name: _word(value) for name, value in setting.items()}
    pattern = Path(output or ".").expanduser()
    if "{" not in str(pattern) and (pattern.is_dir() or not pattern.suffix):
        return pattern / ("-".join([page.name, *words.values()]) + suffix_for(to))
    if unknown := set(re.findall(r"\{(.*?)\}", str(pattern))) - words.keys():
        raise ParameterError(f"The output names {{{min(unknown)}}}, but what varies is {', '.join(words)}.")
    suffix = "" if pattern.suffix else suffix_for(to)
    return Path(re.sub(r"\{(.*?)\}", lambda gap: words[gap[1]], str(pattern)) + suffix)


def _word(value: Any) -> str:
    """Spell a value so that it is safe within a file's name."""
    text = value.stem if isinstance(value, Path) else as_typed(value)
    return re.sub(r"[^\w.-]+", "-", text).lstrip(".").rstrip(".-")[:80] or "none"


def _prepare(paths: list[Path], to: str | None) -> None:
    taken = set()
    for path in paths:
        if (name := str(path).casefold()) in taken:
            raise RenderError(f"Two pages would be named {path}. Put each varying {{NAME}} in the output, or a folder.")
        taken.add(name)
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        Output.checked(path, to)
