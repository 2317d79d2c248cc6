"""A reduction's section of a page."""

from typing import TYPE_CHECKING

from mmreport.present.figure import figure
from mmreport.present.prose import prose
from mmreport.present.text import Block, Paragraph, Stack

if TYPE_CHECKING:
    from mmreport.workflows.reduction.reduction import Reduction


def section(reduction: "Reduction") -> Block:
    """The methods paragraph, then the components, the steps, the fixed effects and the notes."""
    pca, changed = reduction.start.pca(), reduction.fit is not reduction.start
    blocks: list[Block] = [prose("## Choosing the random effects"), Paragraph(reduction.methods())]
    if len(pca.frame) > len(pca):
        blocks += [prose("### The starting model"), figure(pca.plot(), "scree"), pca.table()]
    if reduction.history:
        blocks += [prose("### The steps"), reduction.table()]
    if reduction.steps["chisq"].notna().any():
        blocks.append(figure(reduction.plot(), "reduction"))
    if changed and len(reduction.fit.fixef):
        blocks += [prose("### How the fixed effects moved"), Paragraph(reduction.movement()), reduction.fixed_table()]
        blocks.append(figure(reduction.plot_fixed(), "reduction-fixed"))
    return Stack([*blocks, prose("### What the result depends on"), reduction.notes()])
