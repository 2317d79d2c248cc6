import warnings

import numpy as np
import pandas as pd
import pytest

import mmreport as mm


@pytest.fixture(scope="session")
def sleep():
    return mm.fit("Reaction ~ Days + (Days | Subject)", mm.dataset("sleepstudy"))


@pytest.fixture(scope="session")
def cbpp():
    formula = "cbind(incidence, size - incidence) ~ factor(period) + (1 | herd)"
    return mm.fit(formula, mm.dataset("cbpp"), family="binomial")


@pytest.fixture(scope="session")
def singular():
    return mm.fit("Yield ~ 1 + (1 | Batch)", mm.dataset("dyestuff2"))


@pytest.fixture(scope="session")
def separated():
    """No random term, a missing row, and a dose at which nothing survives."""
    alive = [1] * 6 + [0] * 4 + [1] * 3 + [0] * 7 + [0] * 9 + [np.nan]
    data = pd.DataFrame({"dose": np.repeat(["a", "b", "c"], 10), "alive": alive})
    with warnings.catch_warnings(action="ignore", category=mm.ConvergenceWarning):
        return mm.fit("alive ~ dose", data, family="binomial")


@pytest.fixture(scope="session")
def awkward():
    """Text that HTML, Markdown, TeX or Quarto would each take for its own."""
    return r"""<script>x</script> a|b $x^$ @c *d* `e` {{< env HOME >}} \(f\) "g" -- &amp; [h](i) {#j}"""


@pytest.fixture
def visit(browser):
    """Open a file in the browser, and return the page and every request that it made."""

    def open_page(path, width=1200):
        page, requests = browser.new_page(viewport={"width": width, "height": 900}), []
        page.on("request", lambda request: requests.append(request.url))
        page.route("http*://**", lambda route: route.abort())
        page.goto(path.as_uri())
        return page, [url for url in requests if not url.startswith("data:")]

    return open_page
