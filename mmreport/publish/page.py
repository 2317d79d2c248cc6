"""The source of a page: a shipped tutorial or a user's own file. Reading one runs none of its code."""

import difflib
import json
import math
import os
import re
import textwrap
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from mmreport.errors import ParameterError, RenderError
from mmreport.present.inline import join
from mmreport.present.text import wrap
from mmreport.publish.declaration import declared_in
from mmreport.publish.parameter import Parameter, as_typed

PACKAGE = Path(__file__).resolve().parents[1]
# A wheel holds these folders inside the package, and a checkout beside it.
_SHIPPED = PACKAGE if (PACKAGE / "templates").is_dir() else PACKAGE.parent
TEMPLATES, TUTORIALS = _SHIPPED / "templates", _SHIPPED / "tutorials"

_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$\n?", re.DOTALL | re.MULTILINE)
FENCED = re.compile(r"^[ \t]*(`{3,})([^`\n]*)\n(.*?)^[ \t]*\1`*[ \t]*$", re.DOTALL | re.MULTILINE)
_NOT_RUN = re.compile(r"^#\| *eval: *false", re.MULTILINE)


@dataclass(frozen=True)
class Page:
    """The source of a page, as `read_page` returns it. Printing it lists its parameters.

    Attributes
    ----------
    name : str
        The tutorial's name, or the file's without its suffix.
    path : Path
        The file.
    front_matter : dict
        The fields of its YAML header.
    body : str
        The Quarto Markdown under the header.
    parameters : dict
        Each declared `Parameter`, by name.
    model : dict or None
        For a model report, how to repeat its fit.
    """

    name: str
    path: Path
    front_matter: dict[str, Any]
    body: str
    parameters: dict[str, Parameter]
    model: dict[str, Any] | None = None

    @property
    def cells(self) -> list[str]:
        """The code of each cell that runs."""
        return cells_in(self.body)

    @property
    def title(self) -> str:
        """The page's title, or failing that its name."""
        return str(self.front_matter.get("title", self.name))

    @property
    def description(self) -> str:
        """The page's description, which may be empty."""
        return str(self.front_matter.get("description", "")).strip()

    def values(self, given: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Check the `given` values and add the defaults, or raise `ParameterError`.

        A file that is given is looked for in the current folder, and a default one beside the page.
        """
        given = given or {}
        for name in given:
            if name not in self.parameters:
                known = f"It has {join(self.parameters, limit=len(self.parameters))}."
                raise ParameterError(f"{self.name} has no parameter {name!r}. {_guess(name, self.parameters)}{known}")
        return {
            name: parameter.checked(given[name] if name in given else self._default(parameter), name)
            for name, parameter in self.parameters.items()
        }

    def source(self, front_matter: Mapping[str, Any]) -> str:
        """Return the text of the page under another header."""
        header = yaml.safe_dump(dict(front_matter), sort_keys=False, allow_unicode=True, width=math.inf)
        return f"---\n{header}---\n\n{self.body}"

    def _default(self, parameter: Parameter) -> Any:
        is_file = parameter.type is Path and parameter.default is not None
        return self.path.parent / os.path.expanduser(parameter.default) if is_file else parameter.default  # noqa: PTH111

    def __str__(self) -> str:
        settings = {f"{name}={as_typed(one.default)}": one for name, one in self.parameters.items()}
        width = min(max(map(len, settings), default=0), 28) + 2
        lines = [
            wrap(f"{one.description} ({one.allowed})", f"  {setting}  ".ljust(width + 2), " " * (width + 2))
            for setting, one in settings.items()
        ]
        heading = filter(None, [wrap(f"{self.name}: {self.title}", "", "  "), wrap(self.description, "  ", "  ")])
        return "\n".join([*heading, "", *(lines or ["  It has no parameters."])])


def list_tutorials() -> list[Page]:
    """Return the tutorials that come with mmreport, in order of name."""
    return [_read(name, path) for name, path in _tutorial_files().items()]


def read_page(page: str | os.PathLike[str]) -> Page:
    """Read a tutorial by its name, or a ``.qmd`` or ``.ipynb`` file, without running it.

    Raises
    ------
    RenderError
        If there is no such page, or its header or its declaration of parameters cannot be read.
    """
    tutorials, path = _tutorial_files(), Path(page).expanduser()
    if isinstance(page, str) and page in tutorials:
        return _read(page, tutorials[page])
    if not path.exists():
        known = f"The tutorials are: {join(tutorials)}."
        raise RenderError(f"There is no file or tutorial {str(page)!r}. {_guess(str(page), tutorials)}{known}")
    if path.is_dir() or path.suffix.lower() not in (".qmd", ".ipynb"):
        raise RenderError(f"{path} is not a page. Name a .qmd file, a notebook or a tutorial.")
    return _read(path.stem, path)


def _tutorial_files() -> dict[str, Path]:
    return {path.parent.name: path for path in sorted(TUTORIALS.glob("*/index.qmd"))}


def _read(name: str, path: Path) -> Page:
    header, body = split_header(source_text(path))
    try:
        fields = yaml.safe_load(header) or {}
        parameters = declared_in(cells_in(body))
    except ParameterError as error:
        raise ParameterError(f"{path.name}: {error}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise RenderError(f"The header of {path.name} is not valid YAML: {error}") from None
    if not isinstance(fields, dict):
        raise RenderError(f"The header of {path.name} must hold fields, such as 'title: My page'.")
    return Page(name, path.parent.resolve() / path.name, fields, body, parameters)


def split_header(source: str) -> tuple[str, str]:
    """Return a page's YAML header, which may be empty, and the rest."""
    header = _FRONT_MATTER.match(source)
    return (header[1], source[header.end() :]) if header else ("", source)


def source_text(path: Path) -> str:
    """Return a page's file as Quarto Markdown."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        return _from_notebook(json.loads(text)) if path.suffix.lower() == ".ipynb" else text
    except OSError as error:
        raise RenderError(f"{path} could not be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise RenderError(f"{path} is not UTF-8 text. Save it again in that encoding.") from None
    except (ValueError, KeyError, TypeError):
        raise RenderError(f"{path} is not a Jupyter notebook. Open it in JupyterLab and save it again.") from None


def _from_notebook(notebook: dict[str, Any]) -> str:
    """Write a notebook's cells as Quarto Markdown, leaving its stored outputs behind."""
    parts = []
    for cell in notebook["cells"]:
        text = "".join(cell["source"])
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        if text.strip():
            parts.append(f"{fence}{{python}}\n{text}\n{fence}" if cell["cell_type"] == "code" else text)
    return "\n\n".join(parts) + "\n"


def cells_in(body: str) -> list[str]:
    """Return the code of each cell that runs."""
    cells = (textwrap.dedent(code) for _, kind, code in FENCED.findall(body) if re.match(r"\s*\{python\b", kind))
    return [cell for cell in cells if not _NOT_RUN.search(cell)]


def _guess(word: str, known: Iterable[str]) -> str:
    return "".join(
        f"Did you mean {close!r}? " for close in difflib.get_close_matches(str(word).lower(), list(known), 1)
    )
