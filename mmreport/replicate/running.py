"""Runs numbered replicates wherever joblib is configured to, and reports on them."""

import multiprocessing
from collections.abc import Callable, Generator
from contextlib import closing

from mmreport.errors import ModelError, whole_number
from mmreport.replicate.attempt import Batch, Outcome, Work, inside_replicate
from mmreport.replicate.progress import Progress, reporting

MAX_REPLICATES = 10_000_000


def run(
    work: Work,
    count: int,
    collect: Callable[[int, Outcome], None],
    *,
    workers: int | None,
    progress: Progress,
    label: str,
    done: int = 0,
) -> None:
    """Call ``work(position)`` for each position below `count`, and `collect` on the outcomes, in any order.

    `done` is the number of replicates that were finished earlier, which progress includes.
    """
    check_size(count)
    batches = _batches(work, count, workers)
    with reporting(progress, done, done + count, label) as report, closing(batches):
        for batch in batches:
            if batch:
                for position, outcome in zip(batch.span, batch.outcomes, strict=True):
                    collect(position, outcome)
                done += len(batch.span)
            report(done)


def check_size(count: int) -> None:
    """Refuse a job whose results would not fit in memory."""
    if count > MAX_REPLICATES:
        raise ModelError(f"{count:,} replicates are more than the limit of {MAX_REPLICATES:,}. Run fewer at a time.")


def _batches(work: Work, count: int, workers: int | None) -> Generator[Batch | None, None, None]:
    import joblib

    from mmreport.replicate.cluster import run_on_backend
    from mmreport.replicate.local import run_locally

    backend, configured = joblib.parallel.get_active_backend()
    wanted = (configured or -1) if workers in (None, -1) else whole_number(workers, "The number of workers")
    if wanted == 1 or inside_replicate():
        return run_locally(work, count, 1)
    if isinstance(backend, joblib.parallel.LokyBackend | joblib.parallel.MultiprocessingBackend):
        alone = multiprocessing.current_process().daemon  # such a process may not start others
        return run_locally(work, count, 1 if alone else backend.effective_n_jobs(wanted))
    return run_on_backend(work, count, backend.effective_n_jobs(wanted))
