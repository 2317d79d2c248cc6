"""Seeded parallel repetition with progress, for bootstraps and studies."""

from mmreport.replicate.attempt import Outcome
from mmreport.replicate.progress import Progress
from mmreport.replicate.repetition import Repeats, repeat

__all__ = ["Outcome", "Progress", "Repeats", "repeat"]
