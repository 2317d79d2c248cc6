"""Who is reading this process's output."""

import os
import sys


def in_quarto() -> bool:
    """Whether this process is executing a page for Quarto."""
    return "QUARTO_FIG_FORMAT" in os.environ


def in_notebook() -> bool:
    """Whether this process is a Jupyter kernel."""
    return "IPython" in sys.modules and hasattr(sys.modules["IPython"].get_ipython(), "kernel")
