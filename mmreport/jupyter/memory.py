"""Carry what was chosen in a notebook's widgets into a render, which runs the notebook afresh.

Each widget keeps a record of its state among its cell's outputs. A render passes the records on, and a widget that is
made with the same arguments takes up its record.
"""

import json
import os
from functools import cache
from typing import Any

MIME, RESTORE, VERSION = "application/vnd.mmreport.widget+json", "MMREPORT_WIDGETS", 1


def record(key: str, state: dict[str, Any]) -> dict[str, Any]:
    """The output that stores a widget's state. It shows as nothing."""
    return {MIME: {"version": VERSION, "key": key, "state": state}}


def remembered(source: str | None) -> list[dict[str, Any]]:
    """The records in the text of a notebook; none in any other text."""
    try:
        outputs = [output for cell in json.loads(source or "")["cells"] for output in cell.get("outputs", [])]
        records = [output["data"][MIME] for output in outputs if MIME in output.get("data", {})]
        return [each for each in records if each["version"] == VERSION]
    except (ValueError, KeyError, TypeError, AttributeError):
        return []


def recall(key: str) -> dict[str, Any]:
    """Take the first unused state that was stored under `key`."""
    for each in _records():
        if each["key"] == key:
            _records().remove(each)
            return dict(each["state"])
    return {}


@cache
def _records() -> list[dict[str, Any]]:
    return list(json.loads(os.environ.get(RESTORE, "[]")))
