"""Put any text into Markdown so that it comes out as it went in.

There are two readers. JupyterLab reads GitHub's dialect and then looks for mathematics in the result; Quarto reads
Pandoc's and then looks for shortcodes. Each needs its own defence.
"""

import html
import re

_MARKUP = re.compile(r"""[\\`*_{}\[\]<>#|$@~^&"']|(?<=-)-|(?<=\.)\.|(?<=:):""")
_LIST_MARKER = re.compile(r"^(\w+(?=[.)](?:\s|$))|(?=[-+:(%]))")

# Quarto finds shortcodes and caption attributes even behind backslashes, but not when this invisible word joiner
# stands before each brace. The filter in our Quarto extension takes it out again.
_GUARD = "\u2060"


def escape(text: str, *, quarto: bool) -> str:
    """Return Markdown for `text` within a line."""
    escaped = _MARKUP.sub(lambda found: _escape_character(found[0], quarto), _one_line(text))
    return _LIST_MARKER.sub(r"\1\\", escaped)


def code_span(text: str, *, quarto: bool) -> str:
    """Return Markdown for `text` in the code font."""
    fence = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    padding = " " if "`" in text else ""
    body = _one_line(re.sub("(?=[{}])", _GUARD, text) if quarto else text)
    return f"{fence}{padding}{body}{padding}{fence}" if body.strip() else ""


def attribute(text: str, *, quarto: bool) -> str:
    """Return `text` as the quoted value of an attribute, in Pandoc's syntax or HTML's."""
    value = re.sub(r"[\\${]", lambda found: f"&#{ord(found[0])};", html.escape(_one_line(text)))
    return '"{}"'.format(value.replace("&#123;", f"{_GUARD}&#123;") if quarto else value)


def identifier(kind: str, label: str) -> str:
    """Return the name by which Quarto cross-refers to a table (`kind` "tbl") or a figure ("fig")."""
    if not re.fullmatch(r"\w+(-\w+)*", label):
        raise ValueError(f"A label is made of letters, digits and hyphens, as in '{kind}-growth', not {label!r}.")
    return f"{kind}-{label.removeprefix(kind + '-')}"


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x85\u2028\u2029]+", " ", text)


def _escape_character(character: str, quarto: bool) -> str:
    if quarto and character in "{}":
        return f"{_GUARD}\\{character}"
    if not quarto and character in "$\\":
        return f"<span>&#{ord(character)};</span>"  # MathJax pairs no delimiters across elements
    return "\\" + character
