"""Write api.md from the docstrings. Run ``python docs/make_api.py`` after changing a public name or its docstring."""

import inspect
import re
import textwrap
import typing
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import mmreport as mm
from mmreport.inference.sampling.posterior import Posterior
from mmreport.present.text import Block, Text

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """# API reference

Every public name, after `import mmreport as mm`. `python docs/make_api.py` writes this page from the docstrings, so
change those and not this. In the namespaces, `fitted` is a fit.
"""
# What the layers use of each other's objects, which is no promise to users.
INTERNAL = {"conditional", "coefficients", "effects", "markdown", "objective", "of", "refitted", "search", "to_user"}
INTERNAL |= {"whitened_vcov", "with_formula", "working_weights"}
_LISTS = ("Parameters", "Attributes", "Returns", "Raises", "Warns")


def reference() -> str:
    """Return the whole page."""
    public = {name: getattr(mm, name) for name in mm.__all__}
    functions = {name: value for name, value in public.items() if inspect.isfunction(value)}
    classes = {f"mm.{name}": value for name, value in public.items() if inspect.isclass(value)}
    namespaces = {name: value for name, value in public.items() if inspect.ismodule(value)}
    # Posterior is annotated as text, since importing it needs the sampling extra.
    results = _results([*functions.values(), *_members(mm.Fit).values()]) - {*classes.values()} | {Posterior}
    parts = {
        "Functions": [_entry(f"mm.{name}", value) for name, value in functions.items()],
        "Classes": [text for name, value in classes.items() for text in _class(name, value)],
        "Results": [text for kind in sorted(results, key=lambda k: k.__name__) for text in _class(kind.__name__, kind)],
    }
    for name, module in namespaces.items():
        entries = [_entry(f"mm.{name}.{each}", getattr(module, each)) for each in module.__all__]
        parts[f"mm.{name}"] = [_markdown(module.__doc__ or ""), *entries]
    contents = " · ".join(f"[{title}](#{title.lower().replace('.', '')})" for title in parts)
    body = [text for title, entries in parts.items() for text in (f"## {title}", *entries)]
    return "\n\n".join([INTRODUCTION.strip(), contents, *body]) + "\n"


def _results(functions: list[Any]) -> set[type]:
    """Our own classes that the functions return."""
    returned = [getattr(function, "__annotations__", {}).get("return") for function in functions]
    kinds = {kind for each in returned for kind in typing.get_args(each) or [each] if inspect.isclass(kind)}
    return {kind for kind in kinds if kind.__module__.startswith("mmreport.")} - {Block, Text}


def _members(kind: type) -> dict[str, Any]:
    ours = [base for base in reversed(kind.__mro__) if base.__module__.startswith("mmreport.")]
    found = {name: value for base in ours for name, value in vars(base).items()}
    return {
        name: value
        for name, value in sorted(found.items())
        if name[0] != "_" and name not in INTERNAL
        if inspect.isfunction(value) or isinstance(value, property | cached_property)
    }


def _class(name: str, kind: type) -> Iterator[str]:
    yield _entry(name, kind)
    for member, value in _members(kind).items():
        yield _entry(f"{kind.__name__}.{member}", value, "####")


def _entry(name: str, value: Any, marks: str = "###") -> str:
    made_by_users = value in (mm.Classic, mm.Parameter)
    call = f"`{name.rpartition('.')[2]}{_signature(value)}`" if inspect.isfunction(value) or made_by_users else ""
    text = f"`{value!r}`" if isinstance(value, tuple | list) else _markdown(inspect.getdoc(value) or "")
    return "\n\n".join(filter(None, [f"{marks} {name}", call, text]))


def _signature(function: Any) -> str:
    given = inspect.signature(function).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in given if each.name != "self"]))


def _markdown(docstring: str) -> str:
    """Turn numpydoc's sections into Markdown."""
    opening, *rest = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.MULTILINE)
    parts = [opening.strip()]
    for title, body in zip(rest[::2], rest[1::2], strict=True):
        if title == "Examples":
            parts.append(f"```pycon\n{body.strip()}\n```")
        else:
            parts += [f"**{title}**", _items(body) if title in _LISTS else body.strip()]
    return "\n\n".join(parts)


def _items(body: str) -> str:
    items = []
    for item in re.split(r"\n(?=\S)", body.strip()):
        heading, _, description = item.partition("\n")
        name, _, kind = heading.partition(" : ")
        text = f"`{name}`" + f" ({kind})" * bool(kind) + f": {' '.join(description.split())}" * bool(description)
        items.append(textwrap.fill(text, 120, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False))
    return "\n".join(items)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
