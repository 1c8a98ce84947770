"""What holds for the standing of any subject, whichever controller has it."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import TypeVar

from .._base.errors import Problem, Scope
from .._kube.names import PAUSE_ANNOTATION
from .._kube.objects import Object, title_of
from .._kube.stored import NewerFormat
from .._loop.pauses import pauses
from .._loop.runner import unexpected
from .standing import Health, SubjectStanding

Found = TypeVar("Found")


def unless_unreadable(read: Callable[[], Found]) -> Found | SubjectStanding:
    """Turn a bad spec or damaged state into a standing, so that one subject never spoils the report."""
    try:
        return read()
    except Exception as error:
        problem = error if isinstance(error, Problem) else unexpected(error)
        if problem.scope == Scope.TASK:
            raise
        is_faulty = problem.is_terminal and not isinstance(problem, NewerFormat)
        return SubjectStanding(Health.FAILED if is_faulty else Health.UNKNOWN, problem.reason, problem.message)


def paused_by(standing: SubjectStanding, objects: Iterable[Object | None], module: str) -> SubjectStanding:
    """Nothing is due for what one of these objects pauses. A failure from before the pause still shows."""
    pauser = next((each for each in objects if each and pauses(each, module)), None)
    if pauser is None:
        return standing
    said, remedy = f"Paused on {title_of(pauser)}.", f"Remove the annotation {PAUSE_ANNOTATION} there."
    paused = replace(standing, message=f"{said} {standing.message}".strip(), due=(), is_left_alone=True)
    if standing.health in (Health.FAILED, Health.UNKNOWN):
        return paused
    return replace(paused, health=Health.PAUSED, reason="Paused", remedy=remedy)
