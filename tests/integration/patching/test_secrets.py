import base64
import json
import re
import zlib

import pytest

from tests.integration.patching.scenes import MODULE, image, patch
from tests.sandbox.objects import manifest

OLD, NEW, OTHER = "old-hunter2", "new-hunter3", "other-hunter4"
ALLOWED = {"allowed_kinds": ["Secret", "Deployment"]}


def encoded(text):
    return base64.b64encode(text.encode()).decode()


def opened(value):
    """The value as text, with every part of it that is base64, compressed or JSON opened up too."""
    if isinstance(value, dict | list):
        return " ".join(map(opened, [*value, *value.values()] if isinstance(value, dict) else value))
    readers = (
        json.loads,
        lambda text: base64.b64decode(text).decode(),
        lambda text: zlib.decompress(base64.b64decode(text)).decode(),
    )
    for read in readers if isinstance(value, str) and len(value) > 8 else ():
        try:
            return f"{value} {opened(read(value))}"
        except (ValueError, zlib.error):
            continue
    return str(value)


@pytest.fixture
def nothing_leaks(shop):
    shop.create(manifest("v1", "Secret", "login", stringData={"password": OLD, "other": OTHER}))

    def check(*shown):
        visible = [shown, shop.cluster.list("ConfigMap", shop.namespace), shop.cluster.list("Event", shop.namespace)]
        text = opened([*map(list, visible), shop.cluster.list("Deployment", shop.namespace)])
        assert [value for value in (OLD, NEW, OTHER) if value in text or encoded(value) in text] == []

    return check


def test_the_search_would_find_a_value_in_the_reverse_patches(shop, nothing_leaks):
    shop(patch("login", {"stringData": {"password": NEW}}, "Secret"))
    with pytest.raises(AssertionError, match=OLD):
        nothing_leaks(shop.cluster.list("Secret", shop.namespace, "kubeloop.io/undo"))


def test_applying_rolling_back_and_reverting(shop, nothing_leaks):
    shop.deploy("web", volumes=[{"name": "login", "secret": {"secretName": "login"}}])
    rotate = patch("login", "stringData: {password: {{ .Values.password | quote }} }", "Secret")
    options = {"assignments": {"password": NEW}, "restart_consumers": True, "diff": True}
    results = [shop(rotate, **options, check=True), shop(rotate, patch("web", image("oom")), **options, fails=True)]
    nothing_leaks(*results)
    assert shop.data("login", "Secret")["password"] == encoded(OLD)
    results += [shop(rotate, **options), shop.quietly(rotate, **options)]
    assert shop.data("login", "Secret")["password"] == encoded(NEW)
    nothing_leaks(*results, shop(state="reverted", diff=True))
    assert shop.data("login", "Secret") == {"password": encoded(OLD), "other": encoded(OTHER)}


@pytest.mark.parametrize(
    "bad",
    [
        {"patch": {"data": {"password": NEW}}},
        {"patch": {"stringData": {"password": NEW}, "typo": NEW}},
        {"patch": {"stringData": {"password": [NEW]}}},
        {"patch": f"stringData: {{password: *{NEW} }}"},
        {"patch": f"stringData: {{password: !{NEW} x}}"},
        {"patch": f"stringData: {{password: 'a{{{{{NEW}}}}}'}}"},
        {"patch": f'stringData: {{password: {{{{ nope .Values.x "{NEW}" }}}} }}'},
        {"patch": {"stringData": {"password": NEW}}, "expect": {"data": {"password": encoded(OTHER)}}},
        {
            "type": "json",
            "patch": [{"op": "test", "path": "/data/password", "value": NEW}, {"op": "remove", "path": "/data/other"}],
        },
        {"type": "json", "patch": [{"op": "add", "path": "/data/a/b", "value": NEW}]},
    ],
    ids=["not base64", "unknown field", "wrong type", "alias", "tag", "braces", "function", "stale", "test", "path"],
)
def test_errors(shop, nothing_leaks, bad):
    nothing_leaks(shop(patch("login", None, "Secret") | bad, diff=True, fails=True))


@pytest.mark.parametrize("api_version", ["kubeloop.io/v1alpha1", "optimize.stormforge.io/v1beta2"])
@pytest.mark.parametrize("allowed", [NEW, "another"])
def test_a_trials_status(shop, run, stormforge, nothing_leaks, api_version, allowed):
    body = {
        "targetRef": {"kind": "Secret", "name": "login"},
        "patch": "stringData: {password: {{ .Values.password }} }",
    }
    experiment = {"parameters": [{"name": "password", "values": [allowed]}], "patches": [body]}
    trial = {"assignments": [{"name": "password", "value": NEW}]}
    shop.create(
        manifest(api_version, "Experiment", "a", spec=experiment), manifest(api_version, "Trial", "a", spec=trial)
    )
    source = {"api_version": api_version, "namespaces": [shop.namespace]}
    result = run(MODULE, from_cluster=source, **ALLOWED, diff=True, fails=allowed != NEW)
    stored = shop.get("a", f"{api_version}/Trial")
    nothing_leaks(result, stored["status"], stored["metadata"])


@pytest.mark.parametrize("how", ["a mapping", "a template", "a JSON patch"])
def test_nothing_that_a_task_without_a_name_shows_derives_from_the_data(shop, proxy, nothing_leaks, how):
    shop.deploy("web", replicas=0)

    def seen_with(password):
        copy = {"op": "copy", "from": "/data/password", "path": "/data/previous"}
        body, options = {
            "a mapping": ({"stringData": {"password": password}}, {}),
            "a template": ("stringData: {password: {{ .Values.p }} }", {"assignments": {"p": password}}),
            "a JSON patch": ([copy, {"op": "add", "path": "/data/password", "value": encoded(password)}], {}),
        }[how]
        rotate = patch("login", body, "Secret", type="json" if isinstance(body, list) else "strategic")
        proxy.requests.clear()
        shop(rotate, patch("web", image(password[-1])), name=None, **options)
        sent = str([request.body for request in proxy.writes])
        shop.quietly(rotate, name=None, **options)
        assert shop.data("login", "Secret")["password"] == encoded(password)
        return set(re.findall(r"task-[0-9a-f]+", sent)), set(re.findall(r"patched-[0-9a-f]+", sent))

    holders, markers = seen_with(NEW)
    assert (len(holders), len(markers)) == (1, int(how == "a JSON patch"))
    assert seen_with(OTHER) == (holders, markers)


def test_a_record_gives_no_way_to_test_a_guess_and_still_knows_an_edit(shop):
    def revision(password):
        shop(patch("login", {"stringData": {"password": password}}, "Secret"))
        assert shop.data("login", "Secret") == {"password": encoded(password)}
        return json.loads(shop.data(shop.stored()[0])["status"])["rollout"]["revision"]

    shop.create(manifest("v1", "Secret", "login"))
    first = revision(OLD)
    assert revision(NEW) != first == revision(OLD)
    # A guesser has all but the Secret itself.
    shop.cluster.delete("Secret", shop.namespace, "login")
    shop.create(manifest("v1", "Secret", "login"))
    assert revision(OLD) != first
