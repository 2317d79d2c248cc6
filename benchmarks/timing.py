"""Best-of-several timing, in Python and in R."""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pandas as pd

_R_TIMER = """
suppressMessages(library(lme4))
d <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
for (name in commandArgs(TRUE)[-1]) d[[name]] <- factor(d[[name]])
suppressMessages(suppressWarnings({{ {prepare} }}))
times <- c()
while (sum(times) < 1) {{
  began <- Sys.time()
  suppressMessages(suppressWarnings({{ {work} }}))
  times <- c(times, as.numeric(Sys.time() - began, units = "secs"))
}}
cat("\\n", min(times))
"""


def seconds(work: Callable[[], object]) -> float:
    """The best time of as many runs as fit in a second, and at least two unless one takes long."""
    times: list[float] = []
    while sum(times[1:]) < 1 and min(times, default=0) < 5:
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return min(times)


def seconds_in_r(work: str, data: pd.DataFrame, prepare: str = "") -> float:
    """The best time of R code that finds the table in `d`; NaN without R."""
    if not shutil.which("Rscript"):
        return float("nan")
    with tempfile.TemporaryDirectory() as folder:
        script, table = Path(folder, "time.R"), Path(folder, "data.csv")
        script.write_text(_R_TIMER.format(work=work, prepare=prepare))
        data.to_csv(table, index=False)
        command = ["Rscript", script, table, *data.select_dtypes("category")]
        return float(subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()[-1])
