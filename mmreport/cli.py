"""The ``mmreport`` command.

To add a subcommand, write a function that takes the parsed arguments, and give it a parser in `_parser`. Heavy
modules are imported inside those functions, so that ``--help`` answers at once.
"""

import argparse
import contextlib
import csv
import dataclasses
import io
import json
import os
import signal
import sys
import warnings
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mmreport
from mmreport.errors import ConvergenceWarning, DataError, ModelError, NuggetWarning, RenderError

if TYPE_CHECKING:
    from mmreport.fitting import Fit

_NOT_REPRODUCED = 3
_INTERRUPTED, _PIPE_CLOSED = 130, 141  # what a shell reports for SIGINT and SIGPIPE


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status."""
    _prepare_process()
    try:
        options = _parser().parse_args(arguments)
        options.run(options)
        sys.stdout.flush()
    except KeyboardInterrupt:
        _tell("interrupted")
        return _INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush complains again
        return _PIPE_CLOSED
    except (DataError, ModelError, RenderError, OSError) as error:
        _tell(f"error: {error}")
        return 1
    except Exception as error:
        if os.environ.get("MMREPORT_DEBUG"):
            raise
        _tell(f"internal error: {error!r}. Set MMREPORT_DEBUG=1 to see where it arose.")
        return 1
    return 0


def _fit(options: argparse.Namespace) -> None:
    """Fit a model and print its summary."""
    from mmreport.present.export import as_record
    from mmreport.present.summary import summary

    fit = _fit_model(options)
    print(json.dumps(as_record(fit), indent=2, allow_nan=False) if options.json else summary(fit))
    if options.json and not fit.converged:
        _tell('warning: the fit did not converge; see "messages"')


def _report(options: argparse.Namespace) -> None:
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
        _tell(f"note: {message.text}")
    print(mmreport.report(reduction or fit, output.path, options.title))


def _diagnose(options: argparse.Namespace) -> None:
    """Fit a model as lme4 does, and explain its warnings."""
    procedure = mmreport.Classic(options.optimiser, autoscale=options.autoscale)
    fit = _fit_model(options, procedure=procedure)
    print(mmreport.diagnose(fit))
    if options.all_fit:
        print(f"\n{mmreport.all_fit(fit)}")


def _list(options: argparse.Namespace) -> None:
    """Show the tutorials and their parameters."""
    if options.page:
        print(mmreport.read_page(options.page))
    else:
        print(*mmreport.list_tutorials(), "Render one with: mmreport render NAME [-P NAME=VALUE ...]", sep="\n\n")


def _render(options: argparse.Namespace) -> None:
    """Run a tutorial, a page of your own or a blog, and write the result."""
    names = [name for name, _ in options.parameters]
    if repeated := next((name for name in names if names.count(name) > 1), None):
        raise RenderError(f"{repeated} is given twice. Give it once, with commas between the values of a list.")
    is_blog = Path(options.page).is_dir() and options.page not in [each.name for each in mmreport.list_tutorials()]
    if is_blog and (options.each or options.to not in (None, "html")):
        raise RenderError("A blog is built once, as HTML. For --each or another format, name one post's file.")
    with _cell_progress() as progress:
        shared = {"parameters": dict(options.parameters), "progress": progress}
        if is_blog:
            site = mmreport.build_site(options.page, options.output, rerun=options.rerun, **shared)
            paths = [site.path]
        elif options.each:
            paths = mmreport.render_grid(options.page, _grid(options), options.output, to=options.to, **shared)
        else:
            paths = [mmreport.render(options.page, options.output, to=options.to, **shared)]
    if is_blog:
        _tell(f"ran {', '.join(site.ran) or 'no page'}; {len(site.reused)} unchanged")
    print(*paths, sep="\n")


def _grid(options: argparse.Namespace) -> dict[str, list[str]]:
    """Gather the values of --each. The commas of a list belong to one value."""
    declared, grid = mmreport.read_page(options.page).parameters, dict[str, list[str]]()
    for name, text in options.each:
        whole = name in declared and declared[name].is_list
        grid.setdefault(name, []).extend([text] if whole else next(csv.reader([text], skipinitialspace=True)))
    return grid


def _new_blog(options: argparse.Namespace) -> None:
    """Start a blog."""
    print(mmreport.new_blog(options.path, title=options.title, author=options.author, url=options.url))
    _tell(f"next, add a post with: mmreport new post {Path(options.path, 'posts', 'first')}")


def _new_post(options: argparse.Namespace) -> None:
    """Start a post: a worked example, a copy of a tutorial, or a write-up of your data."""
    names = ("title", "tutorial", "data", "formula", "family", "link", "weights")
    given = {name: value for name in names if (value := vars(options)[name]) is not None}
    print(mmreport.new_post(options.path, **given))


def _verify(options: argparse.Namespace) -> None:
    """Run a page's source again, and list the values and inputs that changed."""
    if options.manifest:
        print(json.dumps(mmreport.read_manifest(options.page), indent=2))
        return
    with _cell_progress() as show:
        found = mmreport.verify(options.page, source=options.source, parameters=dict(options.parameters), progress=show)
    print(found, flush=True)
    if not found:
        sys.exit(_NOT_REPRODUCED)


@contextlib.contextmanager
def _cell_progress() -> Iterator[Callable[[int, int, str], None]]:
    with _status_line() as show:
        yield lambda cell, cells, label: show(f"Running cell {cell} of {cells} {label}")


def _lab(options: argparse.Namespace) -> None:
    """Open JupyterLab, ready to fit models and render reports."""
    from mmreport.jupyter.launch import launch

    launch(options.arguments)


@contextlib.contextmanager
def _status_line() -> Iterator[Callable[[str], None]]:
    """Keep one line of a terminal up to date, and clear it afterwards. A pipe or a file gets nothing."""

    def show(text: str) -> None:
        if sys.stderr.isatty():
            print(f"\r{text:60.60}\r", end="", file=sys.stderr, flush=True)

    try:
        yield show
    finally:
        show("")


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


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mmreport",
        description=mmreport.__doc__,
        epilog='example: mmreport report sleepstudy.csv "Reaction ~ Days + (Days | Subject)"',
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"mmreport {mmreport.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)

    def command(name: str, run: Callable[[argparse.Namespace], None]) -> argparse.ArgumentParser:
        subparser = commands.add_parser(name, help=run.__doc__, description=run.__doc__)
        subparser.set_defaults(run=run)
        return subparser

    fit = _with_model_options(command("fit", _fit))
    fit.add_argument("--json", action="store_true", help="print the results as JSON")

    report = _with_model_options(command("report", _report))
    _add_output_options(report, "DATA-report.html")
    report.add_argument("--title", help="the title of the page")
    reduction = report.add_argument_group("reduction")
    reduction.add_argument("--reduce", action="store_true", help="reduce the random effects, and report each step")
    reduction.add_argument("--criterion", metavar="NAME", help="lrt (the default), aic or bic")
    reduction.add_argument("--alpha", type=float, metavar="LEVEL", help="the level of the tests (default: 0.05)")
    reduction.add_argument("--protect", action="append", metavar="EFFECT", help='never drop this: x, or "x | item"')

    diagnose = _with_model_options(command("diagnose", _diagnose))
    diagnose.add_argument("--optimiser", metavar="NAME", help="the one you used in R, such as bobyqa (default: lme4's)")
    diagnose.add_argument("--autoscale", action="store_true", help="scale the fixed columns, as lme4's option does")
    diagnose.add_argument("--all-fit", action="store_true", help="also refit with every optimiser")

    listing = command("list", _list)
    listing.add_argument("page", metavar="NAME|FILE", nargs="?", help="show only this tutorial, or a page of your own")

    render = _with_parameters(command("render", _render))
    render.add_argument("page", metavar="NAME|FILE|BLOG", help="a tutorial, a .qmd file, a notebook or a blog's folder")
    _add_output_options(render, "NAME.html")
    each = "write a page for each value, as in species=wren,robin; -o is then a folder, or a name with {species} in it"
    render.add_argument("--each", metavar="NAME=VALUES", type=_setting, action="append", default=[], help=each)
    render.add_argument("--rerun", action="store_true", help="run every page of a blog, changed or not")

    _add_new_commands(commands.add_parser("new", help="Start a blog or a post."))

    verify = _with_parameters(command("verify", _verify))
    verify.add_argument("page", metavar="PAGE", help="a file that mmreport rendered, in any format")
    verify.add_argument("--source", metavar="FILE", help="where the source now is; for a report, the data")
    verify.add_argument("--manifest", action="store_true", help="print the page's manifest, and run nothing")

    lab = commands.add_parser("lab", help=_lab.__doc__, prefix_chars="\0", add_help=False)  # every option is Lab's
    lab.add_argument("arguments", nargs="*")
    lab.set_defaults(run=_lab)
    return parser


def _add_new_commands(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(metavar="blog|post", required=True)
    blog, post = (
        kinds.add_parser(name, help=run.__doc__, description=run.__doc__)
        for name, run in (("blog", _new_blog), ("post", _new_post))
    )
    for kind, run in ((blog, _new_blog), (post, _new_post)):
        kind.set_defaults(run=run)
        kind.add_argument("path", metavar="PATH", help="the folder to make")
        kind.add_argument("--title", help="taken literally")
    blog.add_argument("--author", metavar="NAME", help="shown on every post")
    blog.add_argument("--url", help="where the site will be published, for the links in its feed")
    post.add_argument("--tutorial", metavar="NAME", help="copy this tutorial")
    post.add_argument("--data", metavar="FILE", help="write up this table, which is copied into the post")
    post.add_argument("--formula", help="the model of the data")
    for option in ("--family", "--link", "--weights"):
        post.add_argument(option, help="as for `mmreport fit`")


def _with_parameters(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument(
        "-P",
        dest="parameters",
        metavar="NAME=VALUE",
        type=_setting,
        action="append",
        default=[],
        help="set a parameter, such as seed=2; `mmreport list` shows them",
    )
    return parser


def _add_output_options(parser: argparse.ArgumentParser, default: str) -> None:
    parser.add_argument("--to", metavar="FORMAT", help="html, docx, pdf, gfm or ipynb (default: by suffix, or html)")
    parser.add_argument("-o", "--output", metavar="FILE", help=f"the file to write (default: {default})")


def _with_model_options(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    parser.add_argument("data", metavar="DATA", help="a CSV, Excel, ODS, Parquet, SPSS, Stata or R file")
    parser.add_argument("formula", metavar="FORMULA", help='in quotes, such as "y ~ x + (1 | group)"')
    model = parser.add_argument_group("model")
    model.add_argument(
        "--family", default="gaussian", help="gaussian (the default), poisson, binomial, negative_binomial or gamma"
    )
    model.add_argument("--link", help="the link function (default: the usual one for the family)")
    model.add_argument("--ml", action="store_true", help="use maximum likelihood, not REML")
    model.add_argument("--nagq", type=int, default=1, metavar="N", help="points of adaptive quadrature (default: 1)")
    model.add_argument("--weights", metavar="COLUMN", help="the column of prior weights")
    model.add_argument(
        "--contrasts",
        metavar="FACTOR=KIND",
        type=_assignment,
        action="append",
        default=[],
        help="how to code a factor, such as dose=sum; repeat it for each factor",
    )
    _add_reading_options(parser)
    return parser


def _add_reading_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group(
        "reading the file", "Each makes a choice that is otherwise the reader's."
    ).add_argument
    add("--sheet", metavar="NAME", help="the worksheet, by name or by position from 1")
    add("--header", type=int, metavar="ROW", help="the row of column names, counted from 1")
    add("--skip-rows", type=_row_numbers, action="extend", metavar="ROWS", help="rows to leave out, such as 2,51")
    add("--delimiter", metavar="MARK", help="comma, semicolon, tab, bar, space or any one character")
    add("--encoding", metavar="NAME", help="such as cp1250 (default: UTF-8, UTF-16 or Windows-1252)")
    add("--decimal", choices=[".", ","], metavar="MARK", help="the decimal mark: . or ,")
    add("--missing", action="append", metavar="MARK", help="what marks a missing value; repeat it for each mark")
    add("--date-order", choices=["dmy", "mdy", "ymd"], help="how to read a date such as 01/02/2024")
    add("--letter-case", choices=["keep", "merge"], help="what to do with labels that differ only in case")
    add("--no-value-labels", dest="value_labels", action="store_false", help="keep the codes of SPSS or Stata columns")


def _row_numbers(text: str) -> list[int]:
    try:
        return [int(number) for number in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not a list of row numbers, as in 2,51") from None


def _assignment(text: str) -> tuple[str, str]:
    name, _, value = text.rpartition("=")
    if not (name and value):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form FACTOR=KIND, as in dose=sum")
    return name.strip(), value.strip()


def _setting(text: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")  # at the first sign, for a formula may hold more
    if not (name and equals):
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form NAME=VALUE, as in seed=2")
    return name.strip(), value


def _prepare_process() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # Being terminated, or losing the terminal, clears up as Ctrl-C does; a signal that nohup ignores stays ignored.
    for number in (getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)):
        if signal.getsignal(number) == signal.SIG_DFL:
            signal.signal(number, signal.default_int_handler)
    for category in (ConvergenceWarning, NuggetWarning):  # each command shows the fit's own messages
        warnings.simplefilter("ignore", category)
    warnings.formatwarning = _format_warning


def _format_warning(message: Warning | str, *_: Any, **__: Any) -> str:
    return f"mmreport: warning: {message}\n"


def _tell(text: str) -> None:
    print(f"mmreport: {text}", file=sys.stderr)
