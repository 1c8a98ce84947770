"""Runs a rulebook, by default the shipped one, under the real ansible-rulebook."""

import json
import os
import re

from tests.sandbox.playbooks import ansible_environment
from tests.sandbox.processes import Processes, eventually
from tests.sandbox.programs import installed
from tools.stacks import stack_folder

RULEBOOK_BIN = stack_folder("rulebook") / "bin"
COMMAND = ["ansible-rulebook", "--rulebook", "kubeloop.core.reconcile", "-i", "inventory.yml", "--vars", "watch.yml"]


class Rulebook(Processes):
    """``inventory`` and ``variables`` are YAML text or data, as is a rulebook of one's ``own``."""

    def __init__(self, kubeconfig, inventory="all: {}", variables="{}", own=None, **more):
        super().__init__()
        for name, content in (("inventory.yml", inventory), ("watch.yml", variables), ("own.yml", own)):
            (self.folder / name).write_text(content if isinstance(content, str) else json.dumps(content))
        environment = ansible_environment(
            self.folder,
            PATH=f"{RULEBOOK_BIN}{os.pathsep}{os.environ['PATH']}",
            JAVA_HOME=installed("java") / "lib/jvm",
            KUBECONFIG=kubeconfig,
            TMPDIR=self.folder,
            PYTHONUNBUFFERED=1,
            ANSIBLE_NOCOLOR=1,
            **more,
        )
        command = [*COMMAND[:2], "own.yml", *COMMAND[3:]] if own else COMMAND
        self.process = self.start("rulebook", command, env=environment)

    @property
    def output(self):
        return self.log("rulebook")

    @property
    def causes(self):
        """One for each playbook that has begun its pass."""
        return re.findall(r"Make a pass, for the cause (\w+)", self.output)

    @property
    def ended(self):
        """Counted by the last word of the recap, since its heading may be written before its figures."""
        return self.output.count(" ignored=")

    def wait_until(self, check, what, seconds=120):
        def holds():
            assert self.process.poll() is None, self.output[-6000:]
            return check()

        try:
            return eventually(holds, what, seconds)
        except TimeoutError as error:
            raise TimeoutError(f"{error}:\n{self.output[-6000:]}") from None
