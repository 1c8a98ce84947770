from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser

import pytest

from ansible_collections.kubeloop.core.plugins.module_utils._overview.lookout import BlindSpot
from ansible_collections.kubeloop.core.plugins.module_utils._overview.standing import (
    DueWork,
    Health,
    StatusLine,
    StatusPart,
    SubjectStanding,
)
from ansible_collections.kubeloop.core.plugins.module_utils._status.decide.loop import LoopEvidence
from ansible_collections.kubeloop.core.plugins.module_utils._status.report import status_document, unreadable_cluster
from ansible_collections.kubeloop.core.plugins.plugin_utils._status.layout import distance, figure
from ansible_collections.kubeloop.core.plugins.plugin_utils._status.page import as_page
from ansible_collections.kubeloop.core.plugins.plugin_utils._status.table import as_lines
from tests.unit.roles.test_settings import settings

NOW = datetime(2025, 3, 4, 12, 0, tzinfo=UTC)
MARKUP = '"><script>x</script>'


def status_of(count, text):
    details = {"state": text, "schedule": text, "target": {"kind": text, "namespace": text, "name": text}}
    lines = [
        StatusLine(
            part=list(StatusPart)[number % len(StatusPart)],
            holder={},
            kind=text,
            namespace=text,
            name=f"subject-{number}",
            standing=SubjectStanding(
                list(Health)[number % 5], text, text, text, [DueWork(NOW + timedelta(hours=1), text)], details
            ),
        )
        for number in range(count)
    ]
    hidden = [BlindSpot(StatusPart.SLEEP, "error", text)]
    return status_document(lines, [LoopEvidence("alive", text)], hidden, NOW, [text]) | {"cluster": text}


class Page(HTMLParser):
    def __init__(self, status):
        super().__init__()
        self.tags, self.texts = set(), set()
        self.feed(as_page(status))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)

    def handle_data(self, data):
        self.texts.add(data)


def test_text_stays_text_on_the_page():
    page = Page(status_of(45, MARKUP))
    assert page.tags == Page(status_of(45, "plain")).tags
    assert MARKUP in page.texts


def test_of_a_thousand_subjects_the_page_has_all_and_the_terminal_a_few():
    status = status_of(1000, "shop")
    names = {f"shop/{each['name']}" for each in status["subjects"] if each["part"] not in ("loop", "advice")}
    assert names <= Page(status).texts
    lines = as_lines(status)
    assert len(lines) < 160
    assert max(map(len, lines)) <= 120
    assert "  And 101 more, on the page and in the JSON." in lines


def test_a_cluster_that_does_not_answer_is_not_well():
    lines = as_lines(unreadable_cluster("Cannot reach it.", NOW) | {"cluster": "staging"})
    assert lines[0].startswith("NOT PROVED TO BE WELL")
    assert lines[lines.index("Not known") + 1].startswith("  Cannot reach it.")


@pytest.mark.parametrize(
    ("time", "said"),
    [
        ("2025-03-04T12:00:30Z", "now"),
        ("2025-03-04T14:05:59Z", "in 2h5m"),
        ("2025-03-04T11:57:00Z", "3m ago"),
        ("2025-03-01T09:30:00Z", "3d2h ago"),
    ],
)
def test_distances(time, said):
    assert distance(time, {"generated_at": "2025-03-04T12:00:00Z"}) == said


@pytest.mark.parametrize(
    ("number", "said"), [(None, "?"), (0.004, "0"), (2.5, "2.5"), (99.99, "100"), (12345.6, "12,346")]
)
def test_figures(number, said):
    assert figure(number) == said


@pytest.mark.parametrize(
    ("typed", "fault"),
    [
        ({"status_namespace": "shop"}, "Did you mean status_namespaces?"),
        ({"status_namespaces": ""}, "status_namespaces is blank"),
        ({"status_namespaces": []}, "status_namespaces: the list is empty"),
        ({"status_namespaces": "shop,"}, "status_namespaces: '' is not a legal namespace"),
        ({"status_exclude_groups": "kubeloop"}, "Did you mean kubeloop.io?"),
        ({"status_late_after": "soon"}, "status_late_after: 'soon' is not a duration"),
    ],
)
def test_settings_that_are_refused(typed, fault):
    (found,) = settings("status", typed).faults()
    assert fault in found


def test_a_plays_own_variables_that_begin_alike_are_left_alone():
    assert settings("status", status_code=200, status_result={}, status_name="x", status="ok").faults() == []
