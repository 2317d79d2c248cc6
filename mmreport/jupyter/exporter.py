"""The controls that write a fit's report."""

from collections.abc import Callable
from html import escape
from pathlib import Path
from typing import Any

import ipywidgets as w

from mmreport.jupyter import markup
from mmreport.jupyter.lane import Lane, Turn
from mmreport.jupyter.parts import button, row, styled
from mmreport.jupyter.root import unused
from mmreport.publish.report import report

FORMATS = {"Web page": ".html", "PDF": ".pdf", "Word": ".docx", "Markdown": ".md"}


class Exporter(w.VBox):
    """A file name, a format and a button that reports on the `current` fit. No file has the name first offered."""

    def __init__(self, stem: str, current: Callable[[], Any], *beside: w.Widget) -> None:
        self._stem, self._current, self._news, self._lane = stem, current, w.HTML(), Lane(self._fail)
        self.format = w.Dropdown(options=list(FORMATS.items()), tooltip="The report's format")
        self.file = styled(w.Text(str(unused(Path(), stem, ".html")), tooltip="The report's file"), "file")
        self.start = button("Export report", self._export, "Write a full report on this fit", primary=True)
        self.format.observe(self._rename, "value")
        super().__init__([row(*beside, styled(w.Box(), "gap"), self.file, self.format, self.start), self._news])

    def wait(self) -> None:
        """Return once the report is written."""
        self._lane.wait()

    def _rename(self, _: object) -> None:
        path = Path(self.file.value or self._stem)
        self.file.value = str(unused(path.parent, path.stem, self.format.value))

    def _export(self) -> None:
        fit, path = self._current(), Path(self.file.value or self._stem)
        self.start.disabled = True
        self._news.value = markup.notice("busy", f"<p>Writing {escape(str(path))}…</p>")

        def work(turn: Turn) -> None:
            written = report(fit, path)
            with turn:
                self._end("good", wrote(written))

        self._lane.submit(work)

    def _fail(self, error: Exception) -> None:
        self._end("bad", markup.fault(error))

    def _end(self, tone: str, html: str) -> None:
        self._news.value, self.start.disabled = markup.notice(tone, html), False


def wrote(path: Path) -> str:
    """HTML that announces a file, and offers to open it."""
    return f"<p>Wrote {escape(path.name)}</p>{markup.action('Open report', 'open', str(path.absolute()))}"
