"""Where a table came from, so that a report on it can be checked later."""

import hashlib
import os
from pathlib import Path
from typing import Any


def file_origin(data: Any) -> dict[str, Any]:
    """Return a file's path and SHA-256, or nothing for a table in memory or a pipe."""
    if not (isinstance(data, str | os.PathLike) and (path := Path(data).expanduser()).is_file()):
        return {}
    return {"data": path.parent.resolve() / path.name, "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
