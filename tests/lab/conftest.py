import pytest
from driver import Driver
from served import serving


@pytest.fixture(scope="session")
def served(tmp_path_factory):
    with serving(tmp_path_factory.mktemp("lab")) as server:
        yield server


@pytest.fixture(scope="module")
def lab(browser, served):
    driver = Driver(browser, served)
    yield driver
    driver.page.close()
