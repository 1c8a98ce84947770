"""The import rules: controllers use the shared packages, never each other and never Ansible; deciding does no I/O."""

import ast
import functools
import re
import sys
from collections import Counter
from pathlib import PurePosixPath

import pytest

from tests.sandbox.processes import CHECKOUT

MODULE_UTILS = CHECKOUT / "plugins/module_utils"
SOURCES = {path.relative_to(MODULE_UTILS).as_posix(): path.read_text() for path in MODULE_UTILS.rglob("*.py")}
SHARED = {
    "_base": set(),
    "_formats": {"_base"},
    "_prometheus": {"_base"},
    "_kube": {"_base", "_formats"},
    "_loop": {"_base", "_formats", "_kube"},
    "_workloads": {"_base", "_formats", "_kube", "_loop", "_prometheus"},
    "_layers": {"_base", "_formats", "_kube", "_workloads"},
    "_experiments": {"_base", "_formats", "_kube", "_workloads", "_layers"},
    "_overview": {"_base", "_kube", "_loop"},
}
PACKAGES = ("_analytics", "_cron", "_idling", "_parameters", "_patching", "_searching")
ABOVE_THE_CONTROLLERS = {"_status": {*SHARED, *PACKAGES}}
THE_ADAPTER = "_loop/ansible_module.py"

# What a decision may reach, however indirectly. These are lists of what is allowed, so nothing new slips through.
PURE_STANDARD_MODULES = {
    *("__future__", "abc", "ast", "base64", "bisect", "calendar", "collections", "contextlib", "copy", "dataclasses"),
    *("datetime", "decimal", "difflib", "enum", "fnmatch", "fractions", "functools", "hashlib", "heapq", "ipaddress"),
    *("itertools", "json", "math", "operator", "re", "statistics", "string", "types", "typing", "zlib", "zoneinfo"),
    *("marshal", "struct"),
}
PURE_LIBRARIES = {"croniter", "jsonpatch", "jsonpointer", "yaml"}
IMPORTERS = {"_base/libraries.py", "_searching/optimiser/numerics.py"}  # the second loads only numerical libraries


@functools.cache
def nodes_of(source):
    """Those that the rules look at. Each file is parsed once for all the tests."""
    telling = ast.Import | ast.ImportFrom | ast.Attribute | ast.Call
    return [node for node in ast.walk(ast.parse(source)) if isinstance(node, telling)]


def imports(name, source, known=SOURCES):
    """Yield (file, None) for each of our files that the source imports, and (None, module) for any other."""
    for node in nodes_of(source):
        if isinstance(node, ast.ImportFrom) and node.level:
            folder = PurePosixPath(name).parents[node.level - 1].joinpath(*(node.module or "").split("."))
            is_file = node.module and f"{folder}.py" in known
            for file in [f"{folder}.py"] if is_file else [f"{folder / alias.name}.py" for alias in node.names]:
                yield file, None
        elif isinstance(node, ast.Import | ast.ImportFrom):
            for module in [node.module] if isinstance(node, ast.ImportFrom) else [alias.name for alias in node.names]:
                yield None, module.split(".")[0]


def broken_layers(name, source):
    package = name.split("/")[0]
    for file, library in imports(name, source):
        if file and file.split("/")[0] not in {package, *(SHARED | ABOVE_THE_CONTROLLERS).get(package, SHARED)}:
            yield f"{name} imports {file}"
        if library and library not in sys.stdlib_module_names and (name, library) != (THE_ADAPTER, "ansible"):
            yield f"{name} imports {library} directly"
    for node in nodes_of(source):
        if isinstance(node, ast.Attribute) and node.attr in ("check_mode", "can_wait") and package not in SHARED:
            yield f"{name} knows about check mode"


def effects(source):
    """Yield the calls that need no import to reach a file, the clock or a library that does I/O."""
    for node in nodes_of(source):
        called = ast.unparse(node.func) if isinstance(node, ast.Call) else ""
        is_clock = called.endswith(("datetime.now", "datetime.utcnow", "datetime.today", "date.today"))
        is_impure_library = called == "require" and getattr(node.args[0], "value", None) not in PURE_LIBRARIES
        if called in ("open", "print", "input", "__import__") or is_clock or is_impure_library:
            yield ast.unparse(node)


def is_decision(name):
    return "decide" in PurePosixPath(name).with_suffix("").parts


def impurities(sources):
    """Follow the imports of every decision, and yield each way in which one could do I/O."""
    trails = [[name] for name in sources if is_decision(name)]
    seen = {*IMPORTERS, *(trail[0] for trail in trails)}
    for trail in trails:
        name, way = trail[-1], " > ".join(trail)
        yield from (f"{way} calls {call}" for call in effects(sources[name]))
        for file, library in imports(name, sources[name], sources):
            if library and library not in PURE_STANDARD_MODULES:
                yield f"{way} imports {library}"
            elif file and file not in seen:
                seen.add(file)
                trails.append([*trail, file])


def test_the_collection_keeps_to_its_layers():
    assert THE_ADAPTER in SOURCES
    assert [broken for name, source in SOURCES.items() for broken in broken_layers(name, source)] == []


@pytest.mark.parametrize(
    ("name", "source"),
    [
        ("_cron/a.py", "from .._idling.b import c"),
        ("_cron/decide/a.py", "from ..._idling.b import c"),
        ("_cron/overview.py", "from .._status.report import c"),
        ("_overview/a.py", "from .._cron.state import c"),
        ("_kube/a.py", "from .._loop import b"),
        ("_cron/a.py", "from ansible.module_utils import basic"),
        ("_cron/a.py", "def f():\n  import croniter"),
        ("_cron/a.py", "task.can_wait"),
    ],
)
def test_the_layer_rule_catches(name, source):
    assert len(list(broken_layers(name, source))) == 1


def test_deciding_does_no_io():
    assert list(impurities(SOURCES)) == []


@pytest.mark.parametrize(
    "source",
    [
        "from .._kube.client import Client",
        "from .._loop.attempt import Attempt",
        "from .._prometheus.client import Prometheus",
        "from .._workloads.lookups import pods_of",
        "from .._base.clock import real_now",
        "from .._base.log import log",
        "import time",
        "import random",
        "def f():\n  return datetime.now(UTC)",
        "def f():\n  return open('file')",
        "def f():\n  return require('pymysql')",
    ],
)
def test_the_rule_for_deciding_catches(source):
    assert any(each.startswith("_new/decide.py") for each in impurities(SOURCES | {"_new/decide.py": source}))


def test_every_controller_has_the_same_rooms():
    rooms = {"controller", "spec", "state", "observe", "decide", "act", "report", "overview"}
    for package in PACKAGES:
        assert rooms <= {PurePosixPath(name.split("/")[1]).stem for name in SOURCES if name.startswith(f"{package}/")}


def test_controllers_ask_the_subject_and_the_table_of_kinds():
    named = re.compile(r"subject\.origin|Kind\(\"apps/v1\"|[=!]= \"(Deployment|StatefulSet|DaemonSet|Rollout)\"")
    assert [name for name, source in SOURCES.items() if name.startswith(PACKAGES) and named.search(source)] == []


def test_no_two_public_classes_share_a_name():
    classes = (node for source in SOURCES.values() for node in ast.parse(source).body if isinstance(node, ast.ClassDef))
    counts = Counter(node.name for node in classes if not node.name.startswith("_"))
    assert [name for name, count in counts.items() if count > 1] == []
