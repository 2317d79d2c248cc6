import shutil

import pytest
from catalogue import SHAPES, fitted
from playwright.sync_api import sync_playwright
from threadpoolctl import threadpool_limits


@pytest.fixture(scope="session", autouse=True)
def _one_blas_thread():
    """The dense versions' BLAS threads spin, and would starve the other test processes."""
    with threadpool_limits(1):
        yield


@pytest.fixture(params=SHAPES)
def name(request):
    return request.param


@pytest.fixture
def shape(name):
    return SHAPES[name]


@pytest.fixture
def fit(name):
    return fitted(name)


@pytest.fixture(scope="module")
def browser():
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--no-sandbox"])
