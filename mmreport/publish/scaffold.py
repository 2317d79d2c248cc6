"""Start a blog or a post. Nothing that exists is ever replaced."""

import contextlib
import datetime
import os
import re
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import yaml

import mmreport
from mmreport.errors import RenderError
from mmreport.present.text import Text
from mmreport.publish.output import landing_beside
from mmreport.publish.page import TEMPLATES, TUTORIALS, Page, list_tutorials, read_page, source_text, split_header
from mmreport.publish.project import configuration

Where = str | os.PathLike[str]


def new_blog(path: Where, *, title: str | None = None, author: str | None = None, url: str | None = None) -> Path:
    """Make a Quarto site in mmreport's look, with a listing, categories, search and a feed, and return its folder.

    Parameters
    ----------
    path : str or Path
        A folder that is new, or that holds only hidden files such as ``.git``.
    title, author : str, optional
        Taken literally. The default title comes from the folder's name.
    url : str, optional
        Where the site will be published, which the feed needs for its links.
    """
    folder = Path(path).expanduser()
    if url and not re.fullmatch(r"https?://[^\s\"<>]+", url):
        raise RenderError(f"{url!r} is not the address of a site. Write it in full, as in https://example.org/blog.")
    title = title or _title_from(folder)
    fields = {
        "TITLE": re.sub(r"\\(['\"]|&(?= ))", r"\1", _literal(title)),  # Quarto shows needless escapes in some tabs
        "FEED": title,
        "URL": url or "https://example.org",
        "AUTHOR": _literal(author) if author else [],
    }
    with _making(folder) as new:
        shutil.copytree(TEMPLATES / "blog", new, copy_function=shutil.copyfile, dirs_exist_ok=True)
        shutil.copytree(TEMPLATES / "_extensions", new / "_extensions", copy_function=shutil.copyfile)
        (new / "gitignore").rename(new / ".gitignore")
        for file in (new / "_quarto.yml", new / "index.qmd", new / "posts" / "_metadata.yml"):
            text = _filled(file.read_text(encoding="utf-8"), {name: _yaml(value) for name, value in fields.items()})
            # Quarto would show a heading over an empty list of authors.
            file.write_text(text.replace("author: []", "# author: Your name"), encoding="utf-8")
    return folder


def new_post(
    path: Where,
    *,
    title: str | None = None,
    tutorial: str | None = None,
    data: Where | None = None,
    formula: str | None = None,
    **options: Any,
) -> Path:
    """Make a post that renders as it is, and return its ``index.qmd``.

    With no other argument it is a short worked example.

    Parameters
    ----------
    path : str or Path
        The post's own folder, such as ``blog/posts/warblers``. One directly inside a blog goes under ``posts``.
    title : str, optional
        Taken literally.
    tutorial : str, optional
        The name of a tutorial to copy.
    data, formula : optional
        A file, which is copied into the folder, and a model of it to write up. It is fitted first, as a check.
    **options
        For that fit: `family`, `link`, `reml`, `weights`, `nagq` and `contrasts`.
    """
    folder = Path(path).expanduser()
    if folder.suffix in (".qmd", ".ipynb", ".md"):
        raise RenderError(f"A post has a folder of its own. Name that, as in {folder.with_suffix('')}.")
    if configuration(folder.parent) and (folder.parent / "posts").is_dir():
        folder = folder.parent / "posts" / folder.name
    if (data is None) != (formula is None) or (options and data is None) or (tutorial and data):
        raise RenderError(
            "A post starts from a tutorial, or from data with a formula and its options, or from neither."
        )
    with _making(folder) as new:
        if tutorial:
            page = _copied(tutorial, new)
        elif data and formula:
            page = _write_up(Path(data).expanduser(), formula, options, new)
        else:
            shutil.copytree(TEMPLATES / "post", new, copy_function=shutil.copyfile, dirs_exist_ok=True)
            page = read_page(new / "index.qmd")
        heading = _literal(title) if title else page.front_matter.get("title") or _literal(_title_from(folder))
        header = {"title": heading, "date": datetime.date.today()}
        (new / "index.qmd").write_text(
            replace(page, body=page.body.lstrip()).source(header | page.front_matter | header), encoding="utf-8"
        )
    return folder / "index.qmd"


def _copied(name: str, folder: Path) -> Page:
    if name not in (names := [tutorial.name for tutorial in list_tutorials()]):
        raise RenderError(f"There is no tutorial {name!r}. The tutorials are: {', '.join(names)}.")
    ignore = shutil.ignore_patterns("__pycache__", ".*")
    shutil.copytree(TUTORIALS / name, folder, ignore=ignore, copy_function=shutil.copyfile, dirs_exist_ok=True)
    return read_page(name)


def _write_up(data: Path, formula: str, options: Mapping[str, Any], folder: Path) -> Page:
    fit = mmreport.fit(formula, data, **options)
    shutil.copyfile(data, folder / data.name)
    header, text = split_header(source_text(TEMPLATES / "write-up.qmd"))
    # A figure of the fixed effects says most, if there are any to draw.
    has_effects = len(fit.fixef.index.difference(["Intercept", *fit.unbounded])) > 0
    code = {
        "DATA": _python(data.name),
        "FORMULA": _python(formula),
        "OPTIONS": "".join(f", {name}={_python(value)}" for name, value in options.items()),
    }
    body = text if has_effects else re.sub(r"(?s)<!-- effects -->.*<!-- end -->\n", "", text)
    body = _filled(re.sub(r"<!-- (effects|end) -->\n", "", body), code)
    description = _literal(f"How {fit.model.response} varies in {data.name}.")
    return Page(folder.name, folder / "index.qmd", {"description": description} | yaml.safe_load(header), body, {})


@contextlib.contextmanager
def _making(folder: Path) -> Iterator[Path]:
    """Lend a folder to fill, whose contents become those of `folder` only if all goes well."""
    if folder.is_file() or (folder.is_dir() and any(not path.name.startswith(".") for path in folder.iterdir())):
        raise RenderError(f"{folder} already exists, and nothing is overwritten. Name a new or empty folder.")
    nearest = next(parent for parent in folder.resolve().parents if parent.exists())
    with landing_beside((folder if folder.is_dir() else nearest) / "new") as landing:
        (new := landing / "new").mkdir()
        yield new
        folder.mkdir(parents=True, exist_ok=True)
        for path in new.iterdir():
            if not os.path.lexists(folder / path.name):
                path.rename(folder / path.name)


def _title_from(folder: Path) -> str:
    words = re.sub(r"[-_]+", " ", folder.resolve().name).strip()
    return words[:1].upper() + words[1:]


def _literal(text: str) -> str:
    return Text(text).markdown(quarto=True)


def _yaml(value: Any) -> str:
    return yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=10**6).strip()[1:-1]


def _python(value: Any) -> str:
    """Write a value as code in which Quarto, which reads even strings, finds no shortcode and no inline expression."""
    return re.sub(r"\{(?=\{<|python\})", r"\\x7b", repr(value))


def _filled(text: str, fields: Mapping[str, str]) -> str:
    return re.sub(r"__([A-Z]+)__", lambda gap: fields[gap[1]], text)
