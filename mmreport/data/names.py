"""How a column's name is written in a formula."""

import re

BARE_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"


def quoted(name: str) -> str:
    """Write a column's name as a formula needs it."""
    return name if re.fullmatch(BARE_NAME, name) else f"`{name}`"
