import pytest

from tests.integration.idling.environment import STAND_IN_CRDS, Environment
from tests.integration.operator_crds import operator_crds  # noqa: F401
from tests.sandbox.names import unique_name


@pytest.fixture(scope="session")
def other_kinds(cluster):
    cluster.install_crds(*STAND_IN_CRDS)


@pytest.fixture
def new_environment(cluster, run, new_namespace):
    return lambda **metadata: Environment(cluster, run, new_namespace(**metadata))


@pytest.fixture
def empty(new_environment):
    return new_environment()


@pytest.fixture
def reef(empty):
    """Has the Deployments web and queue, with three and two ready pods."""
    return empty.with_apps()


@pytest.fixture
def team():
    """A label that no other test's namespaces have, and its selector."""
    value = unique_name("team")
    return {"team": value}, f"team={value}"
