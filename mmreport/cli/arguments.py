"""The commands' arguments and their help."""

import argparse
from collections.abc import Callable
from typing import Any

import mmreport
from mmreport.cli import models, pages


def make_parser() -> argparse.ArgumentParser:
    """The parser of the whole command line. It leaves the function to call in `run`."""
    parser = argparse.ArgumentParser(
        prog="mmreport",
        description=mmreport.__doc__,
        epilog='example: mmreport report sleepstudy.csv "Reaction ~ Days + (Days | Subject)"',
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"mmreport {mmreport.__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    _add_model_commands(commands)
    _add_page_commands(commands)
    lab = _command(commands, "lab", pages.lab, prefix_chars="\0", add_help=False)  # every option is Lab's
    lab.add_argument("arguments", nargs="*")
    return parser


def _command(commands: Any, name: str, run: Callable[..., None], **settings: Any) -> argparse.ArgumentParser:
    parser = commands.add_parser(name, help=run.__doc__, description=run.__doc__, **settings)
    parser.set_defaults(run=run)
    return parser


def _add_model_commands(commands: Any) -> None:
    fit = _with_model_options(_command(commands, "fit", models.fit))
    fit.add_argument("--json", action="store_true", help="print the results as JSON")

    report = _with_model_options(_command(commands, "report", models.report))
    _add_output_options(report, "DATA-report.html")
    report.add_argument("--title", help="the title of the page")
    reduction = report.add_argument_group("reduction")
    reduction.add_argument("--reduce", action="store_true", help="reduce the random effects, and report each step")
    reduction.add_argument("--criterion", metavar="NAME", help="lrt (the default), aic or bic")
    reduction.add_argument("--alpha", type=float, metavar="LEVEL", help="the level of the tests (default: 0.05)")
    reduction.add_argument("--protect", action="append", metavar="EFFECT", help='never drop this: x, or "x | item"')

    diagnose = _with_model_options(_command(commands, "diagnose", models.diagnose))
    diagnose.add_argument("--optimiser", metavar="NAME", help="the one you used in R, such as bobyqa (default: lme4's)")
    diagnose.add_argument("--autoscale", action="store_true", help="scale the fixed columns, as lme4's option does")
    diagnose.add_argument("--all-fit", action="store_true", help="also refit with every optimiser")


def _add_page_commands(commands: Any) -> None:
    listing = _command(commands, "list", pages.list_pages)
    listing.add_argument("page", metavar="NAME|FILE", nargs="?", help="show only this tutorial, or a page of your own")

    render = _with_parameters(_command(commands, "render", pages.render))
    render.add_argument("page", metavar="NAME|FILE|BLOG", help="a tutorial, a .qmd file, a notebook or a blog's folder")
    _add_output_options(render, "NAME.html")
    each = "write a page for each value, as in species=wren,robin; -o is then a folder, or a name with {species} in it"
    render.add_argument("--each", metavar="NAME=VALUES", type=_setting, action="append", default=[], help=each)
    render.add_argument("--rerun", action="store_true", help="run every page of a blog, changed or not")

    _add_new_commands(commands.add_parser("new", help="Start a blog or a post."))

    verify = _with_parameters(_command(commands, "verify", pages.verify))
    verify.add_argument("page", metavar="PAGE", help="a file that mmreport rendered, in any format")
    verify.add_argument("--source", metavar="FILE", help="where the source now is; for a report, the data")
    verify.add_argument("--manifest", action="store_true", help="print the page's manifest, and run nothing")


def _add_new_commands(parser: argparse.ArgumentParser) -> None:
    kinds = parser.add_subparsers(metavar="blog|post", required=True)
    blog, post = _command(kinds, "blog", pages.new_blog), _command(kinds, "post", pages.new_post)
    for kind in (blog, post):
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
