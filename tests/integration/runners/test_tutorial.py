"""Follows the tutorial in a shell, on the sandbox of `make sandbox`, and checks all output that the manual shows."""

import re
import subprocess

import pytest

from tests.manual import PAGES, blocks_in, example, examples_in
from tests.sandbox.demo import WORKSHOP, sandbox, write_activation
from tests.sandbox.installing import install_collection
from tests.sandbox.processes import clean_environment, free_port
from tests.transcripts import shows

TUTORIAL = "docs/tutorial.md"


class Reader:
    """Saves the files that a page shows, and types its commands into a terminal that is set up as the tutorial says."""

    def __init__(self, clone):
        self.clone = clone
        self.outputs = {}
        # The reader has a cluster of their own, which the tutorial must leave alone.
        self.environment = clean_environment(K8S_AUTH_HOST=f"https://127.0.0.1:{free_port()}")

    def type(self, command, fails=False):
        start, activate = (block.text for block in blocks_in(TUTORIAL, "1. Start the sandbox")[:2])
        assert start == "make sandbox\n"
        done = subprocess.run(
            ["bash", "-ec", activate + command],
            cwd=self.clone,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        assert (done.returncode != 0) == fails, f"$ {command}\n{done.stdout}"
        return done.stdout

    def follow(self, page):
        """Other pages quote some of the tutorial's runs. Those are compared with the run, and not made again."""
        for language, text in blocks_in(page):
            if language == "yaml" and (named := re.match(r"# (\S+\.yml)\n", text)):
                (self.clone / WORKSHOP / named[1]).write_text(text)
            for command, shown in re.findall(r"(?ms)^\$ ([^\n]*)\n(.*?)(?=^\$ |\Z)", text):
                if page == TUTORIAL or command not in self.outputs:
                    self.outputs[command] = self.type(command, fails="failed=1" in shown)
                output = self.outputs[command]
                assert shows(output, shown), f"{page} shows\n$ {command}\n{shown}\nbut it printed\n{output}"


@pytest.fixture(scope="module", params=["git", pytest.param("tarball", marks=pytest.mark.soak)])
def reader(request, tmp_path_factory):
    """Somebody who has just finished the tutorial."""
    clone = tmp_path_factory.mktemp("clone")
    with sandbox() as (control_plane, prometheus, _):
        install_collection(control_plane.folder, request.param)
        write_activation(clone / WORKSHOP, control_plane, prometheus)
        reader = Reader(clone)
        reader.follow(TUTORIAL)
        yield reader


def test_the_tutorial_and_then_the_sessions_of_the_other_pages(reader):
    for page in PAGES:
        if page != TUTORIAL:
            reader.follow(page)


def test_installing_for_objects_in_the_cluster_and_for_awx(reader):
    assert "failed=0" in reader.type(example("docs/how-to/declare-the-work.md", "In the cluster", "sh"))
    token = reader.type(examples_in("docs/how-to/run-from-awx.md", "Set it up", "sh")[0]).split()[-2]
    assert "system:serviceaccount:kubeloop-system:kubeloop" in reader.type(f"kubectl auth whoami --token {token}")
