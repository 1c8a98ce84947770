"""What is written in two places says the same in both."""

import re

import jinja2
import pytest
import yaml

from ansible_collections.kubeloop.core.plugins.module_utils._base.schema import fields
from ansible_collections.kubeloop.core.plugins.module_utils._loop.known_kinds import OUR_KINDS
from tests.sandbox.control_plane import our_crds
from tests.sandbox.processes import CHECKOUT
from tools.generate import generated_files
from tools.registry import CONTROLLERS, MODULES, controller_of

IN_A_PASS = [each.module for each in CONTROLLERS]

ROLES = sorted(path.name for path in (CHECKOUT / "roles").iterdir())


def load(path):
    return yaml.safe_load((CHECKOUT / path).read_text())


def spec_schema(definition):
    return definition["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]


def documentation(path):
    return yaml.safe_load(re.search(r'(?s)DOCUMENTATION = r"""(.*?)"""', (CHECKOUT / path).read_text())[1])


def comparable(options, nested):
    return {
        name: {key: option.get(key) for key in ("type", "elements", "choices", "default", "required", "aliases")}
        | {"nested": comparable(option.get(nested, {}), nested)}
        for name, option in options.items()
    }


def test_generated_files_are_up_to_date():
    stale = [path.name for path, text in generated_files().items() if path.read_text() != text]
    assert stale == [], "run make generate"


@pytest.mark.parametrize("module", MODULES)
def test_the_docs_equal_the_argument_spec(module):
    own = documentation(f"plugins/modules/{module}.py")
    shared = (
        documentation("plugins/doc_fragments/common.py")["options"] if "extends_documentation_fragment" in own else {}
    )
    assert comparable(shared | own["options"], "suboptions") == comparable(
        controller_of(module).argument_spec(), "options"
    )


@pytest.mark.parametrize("module", IN_A_PASS)
def test_a_kinds_spec_is_its_modules_options_in_camel_case(module):
    controller = controller_of(module)
    (definition,) = (each for each in our_crds() if each["spec"]["names"]["kind"] == controller.kinds[0].kind.kind)
    assert {field.camel for field in fields(controller.spec_type)} <= spec_schema(definition)["properties"].keys()


@pytest.mark.parametrize("module", MODULES)
def test_options_that_look_secret_say_whether_they_are(module):
    def undecided(options):
        for name, option in options.items():
            if (
                re.search(r"pass(?!ive)|secret|token|key", name)
                and option["type"] in ("str", "raw")
                and "no_log" not in option
            ):
                yield name
            yield from undecided(option.get("options", {}))

    assert list(undecided(controller_of(module).argument_spec())) == []


def test_the_known_kinds_and_the_action_group_are_complete():
    assert sorted(OUR_KINDS) == sorted(definition["spec"]["names"]["kind"] for definition in our_crds())
    assert load("meta/runtime.yml")["action_groups"]["k8s"] == sorted([*MODULES, "reconcile_loop"])


@pytest.mark.parametrize("role", ROLES)
def test_a_roles_defaults_equal_its_argument_spec(role):
    options = load(f"roles/{role}/meta/argument_specs.yml")["argument_specs"]["main"]["options"]
    defaults = load(f"roles/{role}/defaults/main.yml")
    assert defaults.keys() <= options.keys()
    assert {
        name: option["default"] for name, option in options.items() if "default" in option
    }.items() <= defaults.items()


def test_every_watch_keeps_specs_from_being_evaluated():
    watches = load("deploy/operator/watches.yaml")
    watched = {each.module for each in CONTROLLERS if each.is_watched}
    assert {watch["vars"]["kubeloop_controller"] for watch in watches} == watched
    assert {watch["kind"] for watch in watches} == {
        "Namespace",
        *(controller_of(each).kinds[0].kind.kind for each in watched),
    }
    for watch in watches:
        assert (watch["markUnsafe"], watch["snakeCaseParameters"], watch["manageStatus"]) == (True, False, False)


def test_no_field_of_a_spec_can_become_a_variable_that_matters():
    magic = {"groups", "hostvars", "item", "lookup", "now", "omit", "q", "query", "undef", "vars", "environment"}
    for definition in our_crds():
        schema = spec_schema(definition)
        assert "x-kubernetes-preserve-unknown-fields" not in schema
        assert [name for name in schema["properties"] if "_" in name] == []
        assert not schema["properties"].keys() & {*magic, *jinja2.Environment().globals}


def test_survey_questions_ask_for_variables_that_the_roles_have():
    for template in load("roles/install/vars/main.yml")["__install_awx_templates"]:
        options = load(f"roles/{template['name']}/meta/argument_specs.yml")["argument_specs"]["main"]["options"]
        assert {question["variable"] for question in template["questions"]} <= options.keys()
        assert (CHECKOUT / f"deploy/awx/{template['name']}.yml").exists()
