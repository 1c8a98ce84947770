import random

import pytest

from ansible_collections.kubeloop.core.plugins.module_utils._kube.pacing import Pace, ReplyBatch

FIRST, WARY = Pace.at_first(None), Pace(20, 64, was_overloaded=True)


def cut_to(limit):
    return Pace(limit, 64, resting=3, was_overloaded=True)


@pytest.mark.parametrize(
    ("pace", "batch", "expected"),
    [
        pytest.param(FIRST, ReplyBatch(20, 0, 10, 1.1), Pace(20, 64), id="a server that keeps up gets twice as many"),
        pytest.param(Pace(40, 64), ReplyBatch(40, 0, 40, 1), Pace(64, 64), id="but never more than the ceiling"),
        pytest.param(Pace.at_first(4), ReplyBatch(20, 0, 4, 1), Pace(4, 4), id="the user's number is the ceiling"),
        pytest.param(Pace(20, 64), ReplyBatch(20, 0, 20, 3.3), Pace(20, 64), id="a short queue is as it should be"),
        pytest.param(Pace(40, 64), ReplyBatch(40, 0, 40, 6), Pace(30, 64), id="a long one is shortened step by step"),
        pytest.param(FIRST, ReplyBatch(20, 0, 10, 100), Pace(8, 64), id="slowness alone leaves a few in flight"),
        pytest.param(Pace(40, 64), ReplyBatch(40, 0, 1, 1), Pace(40, 64), id="a lull forgets nothing"),
        pytest.param(FIRST, ReplyBatch(20, 0, 1, 1), FIRST, id="and proves nothing"),
        pytest.param(FIRST, ReplyBatch(20, 2, 10, 1), Pace(20, 64), id="one refusal in ten is passed over"),
        pytest.param(FIRST, ReplyBatch(20, 5, 10, 1), FIRST, id="one in four stops the growth"),
        pytest.param(FIRST, ReplyBatch(20, 7, 10, 1), cut_to(6), id="more cut it to what was served"),
        pytest.param(FIRST, ReplyBatch(7, 7), cut_to(5), id="by half at the most"),
        pytest.param(cut_to(1), ReplyBatch(7, 7), cut_to(1), id="one is always left"),
        pytest.param(cut_to(5), ReplyBatch(20, 0, 5, 1), Pace(5, 64, 2, True), id="after a cut it rests"),
        pytest.param(WARY, ReplyBatch(20, 0, 20, 1), Pace(25, 64, 0, True), id="and then grows by a quarter"),
    ],
)
def test_the_next_pace(pace, batch, expected):
    assert pace.after(batch) == expected


def limits_against(seats, *, queues, chance=0.0, seed=0):
    """Return the limit after each batch, once it has settled. The server queues or refuses what has no seat."""
    dice, pace, limits = random.Random(seed), FIRST, []
    for _batch in range(200):
        excess = max(pace.limit / seats, 1)
        odds, size, refused = max(chance, 0 if queues else 1 - 1 / excess), 0, 0
        while size < pace.batch_size and not pace.is_overload(refused):
            size, refused = size + 1, refused + (dice.random() < odds)
        pace = pace.after(ReplyBatch(size, refused, pace.limit, excess if queues else 1))
        limits.append(pace.limit)
    return limits[10:]


@pytest.mark.parametrize("seats", [1, 4, 12, 30])
def test_a_server_that_queues_is_kept_busy_and_its_queue_short(seats):
    assert all(seats < limit <= 2 * seats + 9 for limit in limits_against(seats, queues=True))


@pytest.mark.parametrize("seats", [2, 4, 12, 30])
def test_a_server_that_refuses_gets_about_as_many_as_it_has_seats(seats):
    limits = limits_against(seats, queues=False)
    assert 0.7 * seats <= sum(limits) / len(limits) <= 1.4 * seats


@pytest.mark.parametrize("seed", range(10))
def test_refusals_by_chance_leave_the_limit_high(seed):
    limits = limits_against(1000, queues=True, chance=0.1, seed=seed)
    assert sum(limits) / len(limits) > 55
