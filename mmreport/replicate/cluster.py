"""A job on the backend that `joblib.parallel_config` names, such as a Dask cluster."""

import pickle
import threading
import uuid
import warnings
from collections.abc import Generator

import joblib
import numpy as np
from numpy.typing import NDArray

from mmreport.errors import ModelError
from mmreport.replicate.attempt import Batch, Work, attempt, conditions, described
from mmreport.replicate.backlog import Backlog
from mmreport.replicate.parcel import pack

_unpacked = threading.local()  # a worker thread's latest job, so that it is unpacked only once


def run_on_backend(work: Work, count: int, processes: int) -> Generator[Batch | None, None, None]:
    """Yield each batch as it is finished."""
    try:
        parcel = np.frombuffer(pack(work), np.uint8)  # Dask sends an array to each worker only once
    except Exception as error:
        raise ModelError(
            f"The function cannot be sent to the cluster ({described(error)}). Open files and connections inside it."
        ) from None
    backlog, job = Backlog(count, processes), uuid.uuid4().hex
    calls = (joblib.delayed(_attempt)(job, parcel, span) for span in iter(backlog.take, range(0)))
    batches = joblib.Parallel(processes, batch_size=1, return_as="generator_unordered")(calls)
    try:
        for batch in batches:
            backlog.time(batch)
            yield batch
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib's advice on leaving early
            batches.close()


def _attempt(job: str, parcel: NDArray[np.uint8], span: range) -> Batch:
    if getattr(_unpacked, "job", None) != job:
        _unpacked.work, _unpacked.job = pickle.loads(parcel.tobytes()), job
    with conditions:
        return attempt(_unpacked.work, span)
