import pytest

from tests.control import scenarios


@pytest.fixture
def henon():
    """A model of 100 neurons, and rows that it was not trained on."""
    return scenarios.trained(0)[:2]
