import pytest

from tests.analysis.jobs import Jobs
from tests.related.business import business


@pytest.fixture(scope="session")
def jobs(tmp_path_factory):
    return Jobs(tmp_path_factory.mktemp("related"))


@pytest.fixture(scope="session")
def fading():
    return business(2000, rate=0.4)


@pytest.fixture(scope="session")
def sudden():
    """Its events stop when a customer leaves, and say nothing beforehand."""
    return business(2000, fading=0)


@pytest.fixture(scope="session")
def subscribers(jobs, fading):
    return jobs.run(fading.accounts(), fading.events, fading.subscribers())


@pytest.fixture(scope="session")
def shoppers(jobs, fading):
    return jobs.run(fading.events, fading.orders, fading.accounts())


@pytest.fixture(scope="session")
def labelled(jobs, fading):
    return jobs.run(fading.accounts(), fading.events, fading.labelled())
