"""A file of finished replicates. It is an SQLite database, so an interruption cannot leave it half written."""

import json
import os
import sqlite3
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

from mmreport.errors import DataError
from mmreport.replicate import Outcome

VERSION = 1
_APPLICATION = int.from_bytes(b"mmst")
_SAVE_SECONDS = 1.0
_CREATE = f"""
    BEGIN IMMEDIATE;
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {VERSION};
    CREATE TABLE IF NOT EXISTS replicates (
        fingerprint TEXT, number INTEGER, outcome TEXT, PRIMARY KEY (fingerprint, number)
    ) WITHOUT ROWID;
    COMMIT;
"""


class Checkpoint:
    """Outcomes by the fingerprint of what produced them. Failures are not kept, since their cause may pass."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path).expanduser().absolute()
        self._unsaved, self._saved_at = list[tuple[str, int, str]](), 0.0

    def __enter__(self) -> Self:
        with self._explained():
            self._database = sqlite3.connect(self._path, timeout=30)
            try:
                self._prepare()
            except BaseException:
                self._database.close()
                raise
        return self

    def __exit__(self, *_: object) -> None:
        try:
            self._write()
        finally:
            self._database.close()

    def load(self, fingerprint: str, count: int) -> dict[int, Outcome]:
        """Those of the first `count` replicates that are stored, by number."""
        query = "SELECT number, outcome FROM replicates WHERE fingerprint = ? AND number <= ?"
        with self._explained():
            rows = self._database.execute(query, (fingerprint, count))
            return {number: Outcome(*json.loads(text)) for number, text in rows}

    def save(self, fingerprint: str, number: int, outcome: Outcome) -> None:
        """Keep an outcome. The file is written about once a second, and on leaving."""
        if outcome.error is None:
            self._unsaved.append((fingerprint, number, json.dumps(outcome)))
        if time.monotonic() - self._saved_at > _SAVE_SECONDS:
            self._write()

    def _prepare(self) -> None:
        application, version = (
            self._database.execute(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version")
        )
        if application != _APPLICATION and self._path.stat().st_size:
            raise DataError(f"{self._path} is not a study's checkpoint, and was left as it is. Name another file.")
        if version > VERSION:
            raise DataError(f"{self._path} was written by a newer mmreport. Upgrade mmreport, or name another file.")
        self._database.executescript(_CREATE)

    def _write(self) -> None:
        with self._explained(), self._database:
            self._database.executemany("INSERT OR REPLACE INTO replicates VALUES (?, ?, ?)", self._unsaved)
        self._unsaved, self._saved_at = [], time.monotonic()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise DataError(
                f"{self._path} cannot be used as a checkpoint ({error}). Name a new file in a folder that exists."
            ) from None
