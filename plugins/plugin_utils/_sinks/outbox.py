"""What is remembered for the webhook: the troubles that it knows of, and the news that has yet to reach it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from .troubles import Trouble, WebhookEvent

MOST_EVENTS = 50


@dataclass(frozen=True)
class News:
    """One message."""

    events: list[WebhookEvent]
    """The first few, oldest first."""
    counts: dict[str, int]
    """Of all events, by type."""
    sender: str = ""
    held_until: float = 0
    """Until then the sender is sending it, and no other run does."""


@dataclass(frozen=True)
class Outbox:
    troubles: dict[str, Trouble] = field(default_factory=dict)
    unsent: list[News] = field(default_factory=list)

    def joined(self, later: Outbox) -> Outbox:
        """Take in what was kept elsewhere. Of two notes on one trouble, the newer holds."""
        notes = sorted([*self.troubles.items(), *later.troubles.items()], key=lambda note: note[1].at)
        return Outbox(dict(notes), [*self.unsent, *(news for news in later.unsent if news not in self.unsent)])

    def claimed(self, events: Sequence[WebhookEvent], sender: str, now: float, until: float) -> Outbox:
        """Make one message for the sender of the events, and of all earlier news that nobody is sending."""
        due = [news for news in self.unsent if news.held_until < now or news.sender == sender]
        counts = sum((Counter(news.counts) for news in due), Counter(event.type for event in events))
        if not counts:
            return self
        listed = [*(event for news in due for event in news.events), *events][:MOST_EVENTS]
        others = [news for news in self.unsent if news not in due]
        return replace(self, unsent=[*others, News(listed, dict(counts), sender, until)])

    def held_by(self, sender: str) -> News | None:
        return next((news for news in self.unsent if news.sender == sender), None)

    def released(self, sender: str, *, has_arrived: bool) -> Outbox:
        others = [news for news in self.unsent if news.sender != sender]
        missed = [replace(news, sender="", held_until=0) for news in self.unsent if news.sender == sender]
        return replace(self, unsent=others if has_arrived else [*missed, *others])
