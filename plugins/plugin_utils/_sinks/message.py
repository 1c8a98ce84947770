"""The body that a webhook gets: Slack's ``text`` for people, and beside it plain JSON for programs."""

import html
from dataclasses import asdict
from typing import Any

from ...module_utils._kube.objects import title
from .outbox import News
from .troubles import WebhookEvent

_TYPES = {"failure": "Failed", "rollback": "Rolled back", "recovery": "Recovered"}
_LONGEST_LINE = 300
_MOST_LINES = 10
_LONGEST_TEXT = 3500  # Slack splits a message at 4,000


def message_of(news: News, cluster: str) -> dict[str, Any]:
    total = sum(news.counts.values())
    counts = {event_type: news.counts.get(event_type, 0) for event_type in _TYPES}
    said = ", ".join(f"{count} {_TYPES[event_type].lower()}" for event_type, count in counts.items() if count)
    lines = [_as_slack_text(f"kubeloop on {cluster}: {said}")]
    for event in news.events[:_MOST_LINES]:
        if len("\n".join([*lines, line := _as_slack_text(_line(event))])) > _LONGEST_TEXT:
            break
        lines.append(line)
    if more := total - len(lines[1:]):
        lines.append(f"And {more} more.")
    return {
        "text": "\n".join(lines),
        "mrkdwn": False,
        "cluster": cluster,
        "counts": counts,
        "events": [asdict(event) for event in news.events],
        "omitted": total - len(news.events),
    }


def _line(event: WebhookEvent) -> str:
    who = title(event.kind, event.namespace, event.name) if event.kind else event.controller or "the cluster"
    why = f" ({event.reason})" if event.reason and event.type != "recovery" else ""
    return f"{_TYPES.get(event.type, event.type)}: {who}{why}: {event.message}"


def _as_slack_text(text: str) -> str:
    """A tenant's words must not mention a channel, hide a link, or pass for a line of ours."""
    line = " ".join(text.split())
    return html.escape(line if len(line) <= _LONGEST_LINE else f"{line[: _LONGEST_LINE - 3]}...", quote=False)
