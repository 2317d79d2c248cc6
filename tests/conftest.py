import pytest
from catalogue import SHAPES, fitted


@pytest.fixture(params=SHAPES)
def name(request):
    return request.param


@pytest.fixture
def shape(name):
    return SHAPES[name]


@pytest.fixture
def fit(name):
    return fitted(name)
