"""Tables, sentences and plots as the HTML of a widget."""

import base64
import io
import threading
from html import escape

import plotnine as p9
from markdown_it import MarkdownIt
from matplotlib import rc_context
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from plotnine._mpl.gridspec import p9GridSpec

from mmreport.errors import DataError, ModelError, RenderError
from mmreport.present.figure import Plot
from mmreport.present.text import Block, Text

Item = Block | Text | Plot

_MARKDOWN = MarkdownIt("commonmark").enable("table")
_DRAWING = threading.Lock()  # a theme is applied through matplotlib's global settings
_DOTS_PER_INCH = 150


def as_html(*items: Block | Text) -> str:
    """Render the Markdown that a notebook would show, in which users' text is already escaped."""
    return str(_MARKDOWN.render("\n\n".join(item.markdown(quarto=False) for item in items)))


def picture(plot: Plot) -> str:
    """Draw a plot, with its caption and alt text."""
    source = f"data:image/png;base64,{base64.b64encode(_png(plot)).decode()}"
    caption = f"<figcaption>{as_html(plot.caption)}</figcaption>"
    return f'<figure><img src="{source}" alt="{escape(plot.alt)}">{caption}</figure>'


def _png(plot: Plot) -> bytes:
    """Paint once, where saving would paint twice, and without the minor ticks that our theme builds and hides."""
    plot, image = plot + p9.theme(dpi=_DOTS_PER_INCH), io.BytesIO()
    for scale in plot.scales:
        if hasattr(scale, "minor_breaks"):
            scale.minor_breaks = False
    # A figure made by pyplot, as plotnine's own are, would be swept into the output of whichever cell ended next.
    plot.figure = Figure(dpi=_DOTS_PER_INCH)
    plot._gridspec, canvas = p9GridSpec(1, 1, plot.figure), FigureCanvasAgg(plot.figure)
    with _DRAWING, rc_context(plot.theme.rcParams):
        plot.draw()
        canvas.print_png(image, pil_kwargs={"compress_level": 2})
    return image.getvalue()


def notice(tone: str, html: str) -> str:
    """A line of news. Its `tone` is "good", "caution", "bad", "busy" or "hint"."""
    return f'<div class="mmr-notice mmr-{tone}" role="{"alert" if tone == "bad" else "status"}">{html}</div>'


def fault(error: Exception | str) -> str:
    """An error as a sentence. Any further lines, such as a pointer into a formula, keep their layout."""
    foreseen = isinstance(error, str | DataError | ModelError | RenderError)
    first, _, rest = (str(error) if foreseen else f"This failed with {type(error).__name__}: {error}").partition("\n")
    return f"<p>{escape(first)}</p>" + f"<pre>{escape(rest.strip(chr(10)))}</pre>" * bool(rest.strip())


def action(label: str, name: str, value: str) -> str:
    """A button that the JupyterLab extension serves. Elsewhere it stays hidden."""
    return f'<button data-mmreport="{name}" data-value="{escape(value)}">{escape(label)}</button>'


def listing(code: str) -> str:
    """Python code, ready to be taken."""
    buttons = action("Insert as a cell", "insert", code) + action("Copy", "copy", code)
    return f'<pre class="mmr-code">{escape(code)}</pre>{buttons}'
