"""From a click in the explorer to the new results on screen. Run with ``python benchmarks/explorer.py``."""

import shutil
import statistics
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "lab"))
from driver import Driver
from served import serving

ROUNDS = 6
CELL = """import mmreport as mm
import pandas as pd

sleep = mm.dataset("sleepstudy")
data = pd.concat(sleep.assign(Subject=sleep["Subject"].astype(int) + 1000 * copy) for copy in range({copies}))
mm.explore(data.reset_index(drop=True), "Reaction ~ Days + (1 | Subject)")"""
# Switches the random slope, and times the first frame on which the results differ and are no longer marked as stale.
CLICK = """async selector => {
  const shown = () => [...document.querySelectorAll(`${selector}:not(.mmr-stale)`)].find(e => e.checkVisibility());
  const frame = () => new Promise(requestAnimationFrame);
  while (!shown()?.textContent) await frame();
  const before = shown().innerHTML, began = performance.now();
  document.querySelector('.mmr-slopes button').click();
  while (!shown() || shown().innerHTML === before) await frame();
  await shown().querySelector('img')?.decode();
  return performance.now() - began;
}"""


def measure(lab: Driver, tab: str, selector: str) -> str:
    """The median wall time, and the mean processor time of the server and its kernel, in milliseconds."""
    lab.tab(tab)
    lab.page.evaluate(CLICK, selector)
    before = lab.served.processor_seconds()
    walls = [lab.page.evaluate(CLICK, selector) for _ in range(ROUNDS)]
    return f"{statistics.median(walls):.0f} ms | {1000 * (lab.served.processor_seconds() - before) / ROUNDS:.0f} ms"


if __name__ == "__main__":
    print("| Rows | Updated | Click to screen | Server and kernel CPU |\n|--:|---|--:|--:|")
    with tempfile.TemporaryDirectory() as home, serving(Path(home)) as served, sync_playwright() as playwright:
        lab = Driver(
            playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--no-sandbox"]), served
        )
        for copies in map(int, sys.argv[1:] or (1, 500)):
            lab.enter(f"copies-{copies}")
            lab.run_notebook("timing.ipynb", CELL.format(copies=copies))
            lab.widget().get_by_text("Converged").wait_for()
            for tab, part in {"Estimates": "text", "Effects": "figures", "Random effects": "figures"}.items():
                print(f"| {180 * copies:,} | {tab}, {part} | {measure(lab, tab, f'.mmr-{part}')} |", flush=True)
