"""Build a virtual environment for the oldest or the newest ansible-core and kubernetes, or for ansible-rulebook."""

import subprocess
import sys

from tests.sandbox.processes import CHECKOUT
from tests.sandbox.programs import program

# The oldest is what the Ansible operator's image has. The newest ansible-core needs a newer Python than the oldest that
# we support, so all stacks take theirs from conda-forge.
STACKS = {
    "oldest": ["ansible-core~=2.18.0", "kubernetes~=33.1.0", "ansible-runner", "ansible-runner-http"],
    "newest": ["ansible-core", "kubernetes"],
    "rulebook": ["ansible-core", "ansible-rulebook~=1.3"],
}


def stack_folder(name):
    return CHECKOUT / ".venv/stacks" / name


if __name__ == "__main__":
    folder = stack_folder(sys.argv[1])
    python = folder / "bin/python"
    subprocess.run(["uv", "venv", "--quiet", "--clear", "--python", program("python", "python"), folder], check=True)
    requirements = ["--requirements", CHECKOUT / "requirements.txt", *STACKS[sys.argv[1]]]
    subprocess.run(["uv", "pip", "install", "--quiet", "--python", python, *requirements], check=True)
    subprocess.run([python, CHECKOUT / "tools/link_collection.py"], check=True)
