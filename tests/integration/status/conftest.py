import pytest

from tests.integration.harness import Modules
from tests.integration.patching.scenes import later


class Status(dict):
    def line(self, part):
        (found,) = (each for each in self["subjects"] if each["part"] == part)
        return found

    def standing(self, part):
        return self.line(part)["health"], self.line(part)["reason"]


@pytest.fixture
def admin(new_namespace):
    """An admin namespace of the test's own, so that no other test's runner or policy is seen."""
    return new_namespace()


@pytest.fixture
def look(proxy, namespace, admin):
    """Reads the status, now or so many minutes on. Each call also holds what the module promises of its requests."""
    run = Modules(proxy)
    run.defaults = {key: run.defaults[key] for key in ("host", "api_key")}

    def read(minutes=0, **options):
        proxy.requests.clear()
        usual = {"namespaces": [namespace], "admin_namespace": admin, "now": later(minutes * 60 + 1)["now"]}
        result = run("status_info", **(usual | options))
        asked = [(each.path, str(each.query)) for each in proxy.requests]
        assert {each.method for each in proxy.requests} == {"GET"}
        assert [path for path, query in asked if "secrets" in path] == []
        assert len(asked) == len(set(asked))
        assert not result["changed"]
        return Status(result["status"])

    return read
