import pytest

from kinfold.samples import subscription_business
from tests.analysis.jobs import Jobs


@pytest.fixture(scope="session")
def jobs(tmp_path_factory):
    return Jobs(tmp_path_factory.mktemp("subscriptions"))


@pytest.fixture(scope="session")
def business():
    return subscription_business(5000, seed=1)
