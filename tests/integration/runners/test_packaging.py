import json
import re
import shutil
import tarfile

import pytest

from tests.sandbox.installing import SOURCES, built_tarball, install_collection
from tests.sandbox.playbooks import Ansible
from tests.sandbox.processes import CHECKOUT
from tools.generate import MODULES

pytestmark = pytest.mark.packaging

SHIPPED = {"COPYING", "FILES.json", "MANIFEST.json", "README.md", "requirements.txt"}
SHIPPED |= {"changelogs", "deploy", "docs", "extensions", "meta", "playbooks", "plugins", "roles"}


@pytest.fixture(scope="module")
def tarball(tmp_path_factory):
    return built_tarball(tmp_path_factory.mktemp("built"))


def test_the_tarball_holds_only_what_users_need(tarball):
    with tarfile.open(tarball) as archive:
        names = archive.getnames()
    assert {name.split("/")[0] for name in names} == SHIPPED
    assert [name for name in names if "__pycache__" in name] == []


@pytest.mark.parametrize("source", SOURCES)
def test_the_collection_installs_elsewhere_and_runs_there(ansible, cluster, namespace, source):
    install_collection(ansible.folder, source)
    cluster.patch("Namespace", None, namespace, {"metadata": {"labels": {"idling.amazee.io/force-idled": "true"}}})
    output = ansible.playbook("kubeloop.core.reconcile", "-vv", reconcile_namespaces=[namespace])
    assert f"task path: {ansible.folder}/ansible-home/collections" in output
    assert "idling.amazee.io/force-idled" not in cluster.get("Namespace", None, namespace)["metadata"]["labels"]


def test_ansible_doc_shows_options_examples_and_return_values(tmp_path):
    ansible = Ansible(tmp_path)
    modules = [f"kubeloop.core.{path.stem}" for path in (CHECKOUT / "plugins/modules").glob("*.py")]
    documents = json.loads(ansible.command("ansible-doc", "--json", *modules))
    assert len(documents) == len(modules) > len(MODULES)
    for name, document in documents.items():
        assert document["doc"]["options"], name
        assert name.rpartition(".")[2] in document["examples"]
        assert document["return"], name
    assert "RETURN VALUES" in ansible.command("ansible-doc", *modules)

    filters = json.loads(ansible.command("ansible-doc", "--type=filter", "--json", "--list", "kubeloop.core"))
    assert "kubeloop.core.cron_next" in filters
    assert not any("UNDOCUMENTED" in description for description in filters.values())


def test_ansible_builder_accepts_the_metadata(tarball, tmp_path):
    ansible = Ansible(tmp_path)
    shutil.copy(tarball, tmp_path)
    shutil.copy(CHECKOUT / "deploy/awx/execution-environment.yml", tmp_path)
    ansible.command("ansible-builder", "create")
    assert (tmp_path / "context/_build/collections" / tarball.name).exists()
    # Each container runtime has its own guess at a name without a registry.
    (registry,) = re.findall(r'ARG EE_BASE_IMAGE="([^/]+)/', next(tmp_path.glob("context/*file")).read_text())
    assert "." in registry

    shutil.unpack_archive(tarball, tmp_path / "ansible_collections/kubeloop/core")
    ansible.command("ansible-builder", "introspect", "--write-pip", "found.txt", tmp_path)
    found = (tmp_path / "found.txt").read_text().lower()
    assert all(library in found for library in ("kubernetes", "croniter", "jsonpatch", "tzdata", "pymysql", "pg8000"))
