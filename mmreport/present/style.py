"""The theme and colours of our plots."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import plotnine as p9
from matplotlib import font_manager
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

INK, MUTED, RULE = "#1f2933", "#56626e", "#e3e7eb"

# Blue, amber, mulberry, aqua, grey and navy. They differ in lightness as well as hue, and the tests check that they
# stay apart under protanopia, deuteranopia and tritanopia.
PALETTE = ("#1f6fae", "#e08a1e", "#8c2d4f", "#6cc8d0", "#8a8f7e", "#16264a")

WIDTH = 6.6  # inches; on the page, the type is then as large as the captions


def theme(height: float = 3.6) -> p9.theme:
    """Return our plotnine theme, for a figure as wide as the page's text and `height` inches high."""
    return p9.theme_minimal(base_size=11, base_family=_font()) + p9.theme(
        figure_size=(WIDTH, height),
        text=p9.element_text(color=INK),
        axis_text=p9.element_text(color=MUTED, size=10),
        strip_text=p9.element_text(weight="bold", size=10.5),
        axis_ticks=p9.element_blank(),
        panel_grid_major=p9.element_line(color=RULE, size=0.6),
        panel_grid_minor=p9.element_blank(),
        panel_spacing_x=0.035,
        panel_spacing_y=0.025,
        plot_background=p9.element_rect(fill="white", color="white"),
        legend_position="top",
    )


def scale_color(**options: Any) -> p9.scale_color_manual:
    """Return a discrete colour scale with our palette, for up to six levels."""
    return p9.scale_color_manual(values=list(PALETTE), **options)


def scale_fill(**options: Any) -> p9.scale_fill_manual:
    """Return a discrete fill scale with our palette, for up to six levels."""
    return p9.scale_fill_manual(values=list(PALETTE), **options)


def literal(text: object) -> str:
    """Protect a label from matplotlib, which reads what lies between dollar signs as mathematics."""
    return str(text).replace("$", r"\$")


def axis_numbers(breaks: Sequence[Any]) -> list[str]:
    """Label an axis as the prose writes numbers, with just enough decimals."""
    sizes = [abs(value) for value in breaks if math.isfinite(value)]
    cleaned = [0 if abs(value) < 1e-12 * max(sizes, default=0) else value for value in breaks]
    return [(f"{value:,.10g}" if abs(value) >= 1e4 else f"{value:z.10g}").replace("-", "−") for value in cleaned]


def few_breaks(limits: tuple[float, float]) -> list[float]:
    """Choose round numbers for the axis of a small panel, as few as leave room for their labels."""
    ticks = (MaxNLocator(bins, steps=[1, 2, 5]).tick_values(*limits) for bins in (3, 4, 5, 8))
    choices = [[value for value in each if limits[0] <= value <= limits[1]] for each in ticks]
    breaks = next((each for each in choices if len(each) > 2), choices[-1])
    return breaks if sum(map(len, axis_numbers(breaks))) <= 14 else breaks[::2][:2]


def evenly_spaced(size: int, most: int) -> NDArray[np.int_]:
    """Choose at most `most` of `size` positions, the first and the last among them."""
    return np.linspace(0, size - 1, min(size, most)).round().astype(int)


@cache
def _font() -> str:
    installed = set(font_manager.get_font_names())
    return next((name for name in ("Arial", "Liberation Sans") if name in installed), "DejaVu Sans")
