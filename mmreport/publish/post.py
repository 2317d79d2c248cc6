"""A page of a site as Quarto is given it: already run, and with a thumbnail, related posts and its source."""

import html
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from mmreport.errors import RenderError
from mmreport.present.inline import join
from mmreport.publish.page import Page, source_text
from mmreport.publish.reported import FIGURE, figure_alt, plain
from mmreport.publish.results import Result

_MOST_RELATED = 3


@dataclass(frozen=True)
class Post:
    """A page of a site. `place` is its path from the site's folder, and `settings` its header with what it inherits."""

    page: Page
    place: Path
    settings: dict[str, Any]
    result: Result | None = None

    @property
    def name(self) -> str:
        """The name of its folder if it has one to itself, and otherwise of its file."""
        return self.place.parent.name or "index" if self.place.stem == "index" else self.place.stem

    @property
    def categories(self) -> set[str]:
        """Its categories, in lower case."""
        return {category.casefold() for category in _listed(self.settings.get("categories"))}

    def staged(self, others: Sequence["Post"]) -> str:
        """Return the Markdown for Quarto, which holds no code to run."""
        body = self.result.markdown if self.result else self.page.body
        header = {name: value for name, value in self.page.front_matter.items() if name not in ("jupyter", "engine")}
        header |= self._thumbnail(body)
        if related := self.related(others):
            body += "\n\n## Related posts {#related-posts .unnumbered}\n\n" + "".join(map(self._link_to, related))
        if self.result:
            header |= {"engine": "markdown", "code-tools": False}  # Quarto would show this text as the source
            body += self._source() if self.settings.get("show-source", True) else ""
        return replace(self.page, body=body).source(header)

    def related(self, others: Sequence["Post"]) -> list["Post"]:
        """Return the posts that its header names, or else those that share most categories, the newest first."""
        if "related" not in self.settings:
            kin = [other for other in others if other.place != self.place and other.categories & self.categories]
            kin.sort(key=lambda other: (len(other.categories & self.categories), str(other.settings.get("date", ""))))
            return kin[::-1][:_MOST_RELATED]
        by_name, names = {other.name: other for other in others}, _listed(self.settings["related"])
        if unknown := [name for name in names if name not in by_name]:
            raise RenderError(f"{self.place} lists {unknown[0]!r} as related. The pages are {join(by_name)}.")
        return [by_name[name] for name in names]

    def _link_to(self, other: "Post") -> str:
        link = Path(os.path.relpath(other.place.with_suffix(".html"), self.place.parent)).as_posix()
        return f"- [{other.page.title}]({quote(link)})  \n  {' '.join(other.page.description.split())}\n"

    def _thumbnail(self, body: str) -> dict[str, str]:
        figures = {_label(figure): figure for figure in FIGURE.finditer(body)}
        chosen = self.page.front_matter.get("thumbnail")
        if chosen is None and ("image" in self.settings or not figures):
            return {}
        label = next(iter(figures), "") if chosen is None else f"fig-{str(chosen).lstrip('@').removeprefix('fig-')}"
        if label not in figures:
            raise RenderError(f"The thumbnail of {self.place} is {label}, but its figures are: {join(figures)}.")
        figure = figures[label]
        alt = figure_alt(figure["attributes"]) or plain(figure["caption"])
        return {"image": unquote(figure["file"]), "image-alt": self.settings.get("image-alt", _as_alt(alt))}

    def _source(self) -> str:
        text = _as_html(source_text(self.page.path)).replace("\n", "&#10;")
        summary = f"<summary>The source of this page, {html.escape(self.place.name)}</summary>"
        return f'\n\n```{{=html}}\n<details id="page-source">{summary}<pre>{text}</pre></details>\n```\n'


def _label(figure: re.Match[str]) -> str:
    named = re.search(r"#(fig-[\w-]+)", figure["attributes"])
    return named[1] if named else Path(figure["file"]).stem.partition("-output-")[0]


def _listed(value: Any) -> list[str]:
    return [str(item) for item in (value if isinstance(value, list) else [value] if value else [])]


def _as_alt(text: str) -> str:
    """Use look-alikes for the marks that Quarto garbles in a listing's alt text or takes for a shortcode."""
    return text.translate(str.maketrans("\"'<>", "”’＜＞"))


def _as_html(text: str) -> str:
    """Escape text for a place where Quarto writes it into HTML as it is, after looking for cells and shortcodes."""
    return re.sub(r"[&<>\"'`{}$@\\*_\[\]]", lambda found: f"&#{ord(found[0])};", text)
