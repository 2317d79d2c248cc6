"""Plots of a fit. Each is a plotnine object with a computed ``caption`` and ``alt`` text."""

from mmreport.present.check_plots import influence, power
from mmreport.present.effect_plots import coefficients, random_effects
from mmreport.present.figure import figure
from mmreport.present.group_plots import group_fits
from mmreport.present.margin_plots import effects
from mmreport.present.process_plots import process
from mmreport.present.profile_plots import profiles
from mmreport.present.residual_plots import normal_quantiles, residual_panel, residuals
from mmreport.present.style import PALETTE, literal, scale_color, scale_fill, theme

__all__ = [
    "PALETTE",
    "coefficients",
    "effects",
    "figure",
    "group_fits",
    "influence",
    "literal",
    "normal_quantiles",
    "power",
    "process",
    "profiles",
    "random_effects",
    "residual_panel",
    "residuals",
    "scale_color",
    "scale_fill",
    "theme",
]
