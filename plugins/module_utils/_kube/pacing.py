"""How many requests to have in flight, judged by the server's answers.

The replies are judged in batches. Requests in flight, divided by how much slower than its best the server answers, is
how many it really works on; the rest stand in a queue. The limit allows a short queue, so that the server is never
idle. Refusals weigh more than times, unless they are so few that a gateway may hand them out whatever we send.
"""

from dataclasses import dataclass, replace

USUAL_CONCURRENCY = 10
MOST_CONCURRENCY = 64

_SMALLEST_BATCH = 20
_TOLERATED_SLOWDOWN = 2
_QUEUE = 8
_BATCHES_TO_REST = 3


@dataclass(frozen=True)
class ReplyBatch:
    size: int
    refused: int = 0
    in_flight: float = 0
    """When a typical request was sent, itself included."""
    slowdown: float = 1
    """The time of a typical request, over the best that one of its sort has had."""


@dataclass(frozen=True)
class Pace:
    limit: int
    ceiling: int
    resting: int = 0
    """For so many calm batches more, the limit does not grow."""
    was_overloaded: bool = False

    @classmethod
    def at_first(cls, concurrency: int | None) -> "Pace":
        return cls(concurrency or USUAL_CONCURRENCY, concurrency or MOST_CONCURRENCY)

    @property
    def batch_size(self) -> int:
        return max(self.limit, _SMALLEST_BATCH)

    def is_overload(self, refused: int) -> bool:
        """Whether a batch has had more refusals than chance explains, where one in ten is refused anyway."""
        return refused > self.batch_size / 6 + 3

    def after(self, batch: ReplyBatch) -> "Pace":
        if self.is_overload(batch.refused):
            served = max(1 - batch.refused / batch.size, 0.5)
            return Pace(max(int(self.limit * served), 1), self.ceiling, _BATCHES_TO_REST, was_overloaded=True)
        wanted = round(batch.in_flight / batch.slowdown * _TOLERATED_SLOWDOWN) + _QUEUE
        if wanted < self.limit and batch.slowdown > _TOLERATED_SLOWDOWN:
            return replace(self, limit=max(wanted, self.limit * 3 // 4))
        if batch.refused > batch.size / 6:
            return self
        if self.resting:
            return replace(self, resting=self.resting - 1)
        step = max(self.limit // 4, 1) if self.was_overloaded else self.limit
        return replace(self, limit=max(self.limit, min(wanted, self.limit + step, self.ceiling)))
