"""Creates objects on a schedule.

A *parent* is one CronAnything, a *slot* is a time at which its schedule fires, and a *child* is what it creates.
A *run* is one try at a slot for one item: a first child, and the *steps* that prove it.
"""

from .._loop.attempt import Attempt
from .._loop.controller import Controller
from .._loop.outcomes import Outcome
from .children.manifest import STEP
from .spec import CRON_ANYTHING, CronOptions, CronSpec
from .state import STATUS
from .upstream import EL_CARRO


class CronAnything(Controller[CronSpec, CronOptions]):
    """The controller behind the module cron_anything."""

    module = "cron_anything"
    options_type = CronOptions
    spec_type = CronSpec
    kinds = (CRON_ANYTHING, EL_CARRO)

    def reconcile(self, attempt: Attempt[CronSpec]) -> Outcome:
        from .steps import reconcile_schedule

        return reconcile_schedule(attempt)

    def unfinished(self, attempt: Attempt[CronSpec]) -> str:
        count = state.scratch_count if (state := STATUS.read(attempt.status)) else 0
        return f"A proof is under way. Its scratch objects ({count}) have the label {STEP}." if count else ""
