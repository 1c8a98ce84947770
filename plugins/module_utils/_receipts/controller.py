"""Writes the receipt of a pass that the event source has asked for."""

import contextlib
import re
from typing import Any

from .._base.errors import InvalidField, shown
from .._base.schema import fields, option, option_group
from .._kube.connection_options import ConnectionOptions
from .._kube.errors import AlreadyExists
from .._kube.names import NamespaceName
from .._kube.objects import Kind
from .._loop.attempt import Attempt
from .._loop.controller import Controller
from .._loop.kinds import ManagedKind
from .._loop.options import TaskOptions
from .._loop.outcomes import Outcome, done
from .state import PassEnding, receipt_for


@option_group
class ReceiptSpec:
    ticket: str = option("The C(ticket) of the event that asked for the pass.", required=True)
    receipt_namespace: NamespaceName = option("The C(receipt_namespace) of that event.", required=True)
    pass_failed: bool = option("Whether the pass has failed.", default=False, no_log=False)
    requeue_after: int | None = option("Seconds until a pass is next useful, if one is.", minimum=0, maximum=10**10)

    def __post_init__(self) -> None:
        if not re.fullmatch(r"[a-z0-9]{1,63}", self.ticket):
            raise InvalidField("ticket", f"{shown(self.ticket)} is not a ticket. Hand on the one in the event.")


class PassReceipt(Controller[ReceiptSpec, TaskOptions]):
    module = "pass_receipt"
    spec_type = ReceiptSpec
    kinds = (ManagedKind(Kind("", "Receipt"), "", ReceiptSpec),)
    needs_name = False

    @classmethod
    def argument_spec(cls) -> dict[str, Any]:
        offered = {"report", *(field.name for model in (ConnectionOptions, ReceiptSpec) for field in fields(model))}
        return {name: argument for name, argument in super().argument_spec().items() if name in offered}

    def reconcile(self, attempt: Attempt[ReceiptSpec]) -> Outcome:
        spec = attempt.spec
        ending = PassEnding(spec.ticket, spec.pass_failed, spec.requeue_after)
        with contextlib.suppress(AlreadyExists):
            attempt.kube.create(receipt_for(ending, spec.receipt_namespace, attempt.now))
        return done("PassEnded", "The receipt is written.")
