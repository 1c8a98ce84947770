"""The two ways in which users get the collection, made from this work tree."""

import shutil
import subprocess

from tests.sandbox.playbooks import Ansible
from tests.sandbox.processes import CHECKOUT


def built_tarball(folder):
    Ansible(folder).command("ansible-galaxy", "collection", "build", CHECKOUT)
    (built,) = folder.glob("*.tar.gz")
    return built


def git_url(folder):
    """The work tree as a repository, so that uncommitted changes are installed too."""
    repository = folder / "repository"
    shutil.copytree(CHECKOUT, repository, ignore=shutil.ignore_patterns(".*", "__pycache__", "build"))
    author = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "."], [*author, "commit", "-m", "All"]):
        subprocess.run(["git", *command], cwd=repository, check=True, capture_output=True)
    return f"git+file://{repository}"


SOURCES = {"tarball": built_tarball, "git": git_url}


def install_collection(folder, source):
    """Install it for every Ansible that is started on this folder, where it hides the checkout."""
    ansible = Ansible(folder, ANSIBLE_COLLECTIONS_SCAN_SYS_PATH="false")
    ansible.command("ansible-galaxy", "collection", "install", SOURCES[source](folder))
    assert (folder / "ansible-home/collections/ansible_collections/kubeloop/core/MANIFEST.json").exists()
