"""The commands for pages, blogs and JupyterLab. Their docstrings are their help."""

import argparse
import csv
import json
import sys
from pathlib import Path

import mmreport
from mmreport.cli.terminal import cell_progress, tell
from mmreport.errors import RenderError

_NOT_REPRODUCED = 3


def list_pages(options: argparse.Namespace) -> None:
    """Show the tutorials and their parameters."""
    if options.page:
        print(mmreport.read_page(options.page))
    else:
        print(*mmreport.list_tutorials(), "Render one with: mmreport render NAME [-P NAME=VALUE ...]", sep="\n\n")


def render(options: argparse.Namespace) -> None:
    """Run a tutorial, a page of your own or a blog, and write the result."""
    names = [name for name, _ in options.parameters]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise RenderError(f"{repeated} is given twice. Give it once, with commas between the values of a list.")
    is_blog = Path(options.page).is_dir() and options.page not in [each.name for each in mmreport.list_tutorials()]
    if is_blog and (options.each or options.to not in (None, "html")):
        raise RenderError("A blog is built once, as HTML. For --each or another format, name one post's file.")
    with cell_progress() as progress:
        shared = {"parameters": dict(options.parameters), "progress": progress}
        if is_blog:
            site = mmreport.build_site(options.page, options.output, rerun=options.rerun, **shared)
            paths = [site.path]
        elif options.each:
            paths = mmreport.render_grid(options.page, _grid(options), options.output, to=options.to, **shared)
        else:
            paths = [mmreport.render(options.page, options.output, to=options.to, **shared)]
    if is_blog:
        tell(f"ran {', '.join(site.ran) or 'no page'}; {len(site.reused)} unchanged")
    print(*paths, sep="\n")


def _grid(options: argparse.Namespace) -> dict[str, list[str]]:
    """Gather the values of --each. The commas of a list belong to one value."""
    declared, grid = mmreport.read_page(options.page).parameters, dict[str, list[str]]()
    for name, text in options.each:
        whole = name in declared and declared[name].is_list
        grid.setdefault(name, []).extend([text] if whole else next(csv.reader([text], skipinitialspace=True)))
    return grid


def new_blog(options: argparse.Namespace) -> None:
    """Start a blog."""
    print(mmreport.new_blog(options.path, title=options.title, author=options.author, url=options.url))
    tell(f"next, add a post with: mmreport new post {Path(options.path, 'posts', 'first')}")


def new_post(options: argparse.Namespace) -> None:
    """Start a post: a worked example, a copy of a tutorial, or a write-up of your data."""
    names = ("title", "tutorial", "data", "formula", "family", "link", "weights")
    given = {name: value for name in names if (value := vars(options)[name]) is not None}
    print(mmreport.new_post(options.path, **given))


def verify(options: argparse.Namespace) -> None:
    """Run a page's source again, and list the values and inputs that changed."""
    if options.manifest:
        print(json.dumps(mmreport.read_manifest(options.page), indent=2))
        return
    with cell_progress() as show:
        found = mmreport.verify(options.page, source=options.source, parameters=dict(options.parameters), progress=show)
    print(found, flush=True)
    if not found:
        sys.exit(_NOT_REPRODUCED)


def lab(options: argparse.Namespace) -> None:
    """Open JupyterLab, ready to fit models and render reports."""
    from mmreport.jupyter.launch import launch

    launch(options.arguments)
