import os
import time

import joblib
import pytest

from mmreport.replicate import repeat


@pytest.fixture
def two_cores():
    with joblib.parallel_config(n_jobs=2):
        yield


@pytest.fixture
def shared(tmp_path_factory):
    """Repeat a task, dawdling until a worker has surely had a share, and return the values."""

    def run(task, **options):
        here, tmp_path = os.getpid(), tmp_path_factory.mktemp("done")

        def slow(rng, number):
            value = task(rng)
            if os.getpid() != here:
                (tmp_path / str(number)).touch()
            elif len(list(tmp_path.iterdir())) < 3:
                time.sleep(0.02 if number < 3 else 0.2)
            return value, os.getpid()

        result = repeat(slow, range(150), **options)
        assert result.errors == {}
        values, processes = zip(*result.values, strict=True)
        assert len(set(processes)) == 2
        return list(values)

    return run
