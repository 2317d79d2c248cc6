"""Build a site: run the pages whose results are stale, then let Quarto lay out a copy in which nothing runs."""

import html
import json
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

import filelock
import yaml

from mmreport.errors import ParameterError, RenderError
from mmreport.publish.embedding import embed
from mmreport.publish.execution import Progress, check_printed, scratch_folder, temporary_files_in
from mmreport.publish.inputs import digest, files_under, text_digest
from mmreport.publish.manifest import source_of
from mmreport.publish.output import figure_folder, landing_beside, move_into_place
from mmreport.publish.page import cells_in, read_page
from mmreport.publish.post import Post
from mmreport.publish.project import configuration, inherited, merged, read_settings
from mmreport.publish.quarto import find_quarto
from mmreport.publish.reported import plain
from mmreport.publish.results import FIGURES, Result
from mmreport.publish.staging import with_includes

_STORE = ".mmreport"
_HOSTS_FILES = (".git", "CNAME")  # what hosting adds to a built site


@dataclass(frozen=True)
class Site:
    """A built site: its folder, the pages that were run, and those whose earlier results still held."""

    path: Path
    ran: list[str]
    reused: list[str]


def build_site(
    folder: str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    *,
    parameters: Mapping[str, Any] | None = None,
    rerun: bool = False,
    progress: Progress | None = None,
) -> Site:
    """Build a blog, or any Quarto website, running only the pages whose results could have changed.

    Parameters
    ----------
    folder : str or Path
        The folder that holds ``_quarto.yml``.
    output : str or Path, optional
        The folder to replace by the site. By default it is the project's ``output-dir``, or ``_site``.
    parameters : mapping, optional
        Values for every page that declares the name, or for one page as ``"post.name"``.
    rerun : bool
        Run every page, whatever has changed.
    progress : callable, optional
        As for `render`. The label starts with the page's name.

    Raises
    ------
    RenderError
        If any page fails. The earlier site is left as it was, and the pages that did run need not run again.
    """
    root = Path(folder).expanduser().resolve()
    settings = _settings(root)
    usual = Path(folder).expanduser() / settings["project"].get("output-dir", "_site")
    path = Path(output).expanduser() if output else usual
    target = _checked_target(path.resolve(), root)
    built = {target, usual.resolve(), root / "_site"}
    pages = [file for file in files_under(root, built) if _is_page(file.relative_to(root), settings["project"])]
    posts = [_post(file, root) for file in pages]
    posts = [post for post in posts if post.settings.get("draft") is not True]
    if not posts:
        raise RenderError(f"{root} has no pages. Add one with: mmreport new post {Path(folder, 'posts/first')}")
    values, ran = _values(posts, parameters or {}), []
    (root / _STORE).mkdir(exist_ok=True)
    with filelock.FileLock(root / _STORE / "lock"):  # a second build waits, and then finds little to do
        for position, post in enumerate(posts):
            if cells_in(with_includes(post.page)):
                store = root / _STORE / "results" / f"{post.name}-{text_digest(post.place.as_posix())[:8]}"
                result = None if rerun else Result.stored(store, post.page, values[position])
                if result is None:
                    result = _run(post, store, values[position], progress)
                    ran.append(post)
                posts[position] = replace(post, result=result)
        others = list(files_under(root, {*built, *pages}))  # listed again, since a page may have written some
        _publish(root, settings, posts, others, target)
    reused = [post.name for post in posts if post.result and post.place not in {each.place for each in ran}]
    return Site(path, [post.name for post in ran], reused)


def _settings(root: Path) -> dict[str, Any]:
    if not (file := configuration(root)):
        raise RenderError(
            f"{root} is not a page, and not a blog, which has a _quarto.yml. Name a .qmd file, or start a blog with: "
            "mmreport new blog PATH"
        )
    settings = read_settings(file)
    if not isinstance(settings.get("project"), dict) or settings["project"].get("type") != "website":
        raise RenderError(f"{file} does not describe a website. Set 'type: website' under 'project:'.")
    return settings


def _checked_target(target: Path, root: Path) -> Path:
    """Refuse to replace a folder that holds anything but an earlier site."""
    holds = target.is_dir() and any(not path.name.startswith(".") and path.name != "CNAME" for path in target.iterdir())
    if target.is_file() or root.is_relative_to(target) or (holds and not (target / "site_libs").is_dir()):
        raise RenderError(f"{target} is not a built site, and the blog would replace it. Choose a new or empty folder.")
    return target


def _is_page(place: Path, project: Mapping[str, Any]) -> bool:
    """Follow Quarto's rules for what a project renders."""
    hidden = any(part.startswith("_") for part in place.parts) or place.stem.upper() == "README"
    patterns = [str(pattern) for pattern in project.get("render") or ["*"]]

    def matches(pattern: str) -> bool:
        pattern = pattern.replace("**/", "*").strip("/")
        return fnmatch(place.as_posix(), pattern) or place.is_relative_to(pattern)

    wanted = [matches(pattern) for pattern in patterns if not pattern.startswith("!")]
    barred = any(matches(pattern[1:]) for pattern in patterns if pattern.startswith("!"))
    return place.suffix in (".qmd", ".ipynb") and not hidden and not barred and any(wanted or [True])


def _post(file: Path, root: Path) -> Post:
    page = read_page(file)
    post = Post(page, file.relative_to(root), merged(inherited(page), page.front_matter))
    return replace(post, page=replace(page, name=post.name))


def _values(posts: Sequence[Post], given: Mapping[str, Any]) -> list[dict[str, Any]]:
    """Share out the parameters, and check them all before any page runs."""
    unused, values = set(given), []
    for post in posts:
        keys = {key: name for name in post.page.parameters for key in (name, f"{post.name}.{name}") if key in given}
        unused -= keys.keys()
        values.append(post.page.values({name: given[key] for key, name in keys.items()}))
    if unused:
        raise ParameterError(f"No page of the blog has the parameter {min(unused)!r}. `mmreport list FILE` shows them.")
    return values


def _run(post: Post, store: Path, values: dict[str, Any], progress: Progress | None) -> Result:
    named = progress and (lambda cell, cells, label: progress(cell, cells, f"{post.name} {label}".strip()))
    return Result.computed(store, post.page, values, named)


def _publish(root: Path, settings: dict[str, Any], posts: Sequence[Post], others: Sequence[Path], target: Path) -> None:
    """Lay the site out and put it in place, unless it would come out as it already is."""
    texts = {post.place.with_suffix(".qmd"): post.staged(posts) for post in posts}
    hashes = [(file.relative_to(root), digest(file)) for file in others]
    records = [post.result and (post.result.record, source_of(post.page, target)) for post in posts]
    recipe, note = text_digest([list(texts.items()), hashes, records]), root / _STORE / "site.json"
    if note.exists() and note.read_text(encoding="utf-8") == _state(recipe, target):
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder() as scratch, landing_beside(target) as landing:
        _lay_out(copy := scratch / "site", root, posts, texts, others)
        project = settings["project"] | {"output-dir": "_site"}
        if "render" in project:
            project["render"] = [str(pattern).replace(".ipynb", ".qmd") for pattern in project["render"]]
        (configuration(copy) or copy).write_text(yaml.safe_dump(settings | {"project": project}, sort_keys=False))
        built = _rendered(copy, scratch)
        _mend_tabs(built, str((settings.get("website") or {}).get("title", "")))
        for post in posts:
            if post.result and (page := built / post.place.with_suffix(".html")).exists():
                source = source_of(post.page, target / post.place.parent)
                embed(post.result.manifest | {"source": source}, page)
        shutil.copytree(built, new := landing / "site")
        for kept in (target / name for name in _HOSTS_FILES if (target / name).exists() and not (new / name).exists()):
            (shutil.copytree if kept.is_dir() else shutil.copy2)(kept, new / kept.name)
        move_into_place({new: target})
    note.write_text(_state(recipe, target), encoding="utf-8")


def _lay_out(copy: Path, root: Path, posts: Sequence[Post], texts: Mapping[Path, str], others: Sequence[Path]) -> None:
    for file in others:
        (place := copy / file.relative_to(root)).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(file, place)
    for post, (name, text) in zip(posts, texts.items(), strict=True):
        (place := copy / name).parent.mkdir(parents=True, exist_ok=True)
        place.write_text(text, encoding="utf-8")
        shutil.copystat(post.page.path, place)  # for "date: last-modified"
        if post.result and (figures := post.result.folder / FIGURES).is_dir():
            shutil.copytree(figures, place.with_name(figure_folder(place)), dirs_exist_ok=True)


def _rendered(copy: Path, scratch: Path) -> Path:
    succeeded, printed = find_quarto().run("render", "--no-execute", folder=copy, variables=temporary_files_in(scratch))
    check_printed("The site", succeeded, printed.replace(f"{copy}{os.sep}", ""))
    (copy / "_site" / ".nojekyll").touch()  # or GitHub Pages passes the site through Jekyll
    return copy / "_site"


def _mend_tabs(built: Path, title: str) -> None:
    """After a page's title that has any markup, Quarto names the site in Markdown, backslashes and all."""
    raw, shown = (f"{html.escape(text, quote=False)}</title>".encode() for text in (title, plain(title)))
    for page in built.rglob("*.html") if raw != shown else ():
        page.write_bytes(page.read_bytes().replace(raw, shown, 1))


def _state(recipe: str, target: Path) -> str:
    built = [(file.relative_to(target), digest(file)) for file in files_under(target)] if target.is_dir() else None
    return json.dumps({"format_version": 1, "recipe": recipe, "built": text_digest(built)})
