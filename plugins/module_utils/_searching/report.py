"""What is said about a search: its status, its outcome, a line for each Trial, and its entry in the result."""

from collections.abc import Mapping
from typing import Any

from .._base.errors import listing
from .._base.times import format_time
from .._experiments.spec import RETRY_ANNOTATION
from .._kube.objects import Object
from .._loop.attempt import Attempt
from .._loop.manifests import LOCATION_KEY
from .._loop.outcomes import Outcome, done, failed
from . import upstream
from .decide.course import is_borne_out
from .decide.recipes import SearchSite, make_recipe
from .spec.experiment import SearchSpec
from .state import SEARCH_STATE, FinishedTrial, SearchState, TrialRole

_ROLES = {
    TrialRole.BASELINE: " (baseline)",
    TrialRole.REPEAT_BASELINE: " (baseline again)",
    TrialRole.REPEAT_WINNER: " (winner again)",
}
TO_RETRY = f"Mend that, and run tune again or give the Experiment a new {RETRY_ANNOTATION} annotation."


def pairs(values: Mapping[str, Any]) -> str:
    said = [f"{name}={f'{value:.5g}' if isinstance(value, float) else value}" for name, value in sorted(values.items())]
    return listing(said, most=12)


def line_of(number: int, trial: FinishedTrial) -> str:
    result = pairs(trial.values) if trial.values else f"failed ({trial.reason})"
    said = f"Trial {number}{_ROLES.get(trial.role, '')}: {pairs(trial.assignments)} -> {result}"
    return f"{said}. {trial.message}" if trial.message else said


def phase_of(state: SearchState) -> str:
    if state.current:
        return (
            "Applying" if state.current.role == TrialRole.WINNER else "Confirming" if state.conclusion else "Searching"
        )
    if state.stop or (state.conclusion and not state.winner):
        return "Failed"
    return "Completed" if state.conclusion and state.conclusion.verdict else "Searching"


def show(attempt: Attempt[Any], state: SearchState) -> None:
    SEARCH_STATE.put(attempt.status, state)
    if attempt.subject.has_upstream_status:
        upstream.show_phase(attempt.status, phase_of(state))
        return
    verdict = state.conclusion and state.conclusion.verdict
    attempt.set_status(
        {
            "phase": phase_of(state),
            "trials": len(state.trials),
            "winner": state.winner and state.winner.assignments,
            "verdict": verdict and verdict.get("message"),
        }
    )


def announce(attempt: Attempt[Any], before: SearchState, after: SearchState) -> None:
    if len(after.trials) > len(before.trials):
        last = after.trials[-1]
        attempt.event("TrialFinished", line_of(len(after.trials), last), warning=bool(last.reason))


def ending(spec: SearchSpec, state: SearchState, *, applies: bool) -> Outcome:
    if state.stop:
        return failed(state.stop.reason, f"{state.stop.message} The search has stopped. {TO_RETRY}")
    if not (state.winner and state.conclusion and state.conclusion.verdict):
        said = f"None of {len(state.trials)} Trials ran and kept every bound. Widen those, or raise experimentBudget."
        return failed("NoWinner", said)
    fate = "The winner is applied." if state.applied else "Everything is put back."
    if applies and not state.applied and not is_borne_out(spec, state):
        fate = "So nothing is applied, and everything is put back."
    found = f"Winner: {pairs(state.winner.assignments)}. {state.conclusion.verdict.get('message')}"
    return done("Completed", f"{found} {fate}", why=found)


def entry_of(spec: SearchSpec, site: SearchSite, state: SearchState) -> Object:
    """Return all that is known of a search, which is also what its report is made from."""
    problem, conclusion, winner = spec.problem, state.conclusion, state.winner
    recipe = winner and make_recipe(spec, site, winner.name, winner.assignments)
    declared = recipe.declared_sets.values() if recipe else ()
    return {
        "phase": phase_of(state),
        "budget": spec.budget,
        "seed": spec.seed,
        "repeats": spec.repeats,
        "parameters": [
            {"name": each.name, "values": list(each.texts), "baseline": each.baseline}
            | ({"min": each.low, "max": each.high} if each.has_numbers else {"min": None, "max": None})
            for each in problem.dimensions
        ],
        "metrics": [
            {"name": each.name, "minimize": each.minimize, "optimize": each.optimize, "min": each.low, "max": each.high}
            for each in problem.goals
        ],
        "trials": [_trial_entry(number, each) for number, each in enumerate(state.trials, start=1)],
        "winner": state.trials.index(winner) + 1 if winner else None,
        "front": [position + 1 for position in conclusion.front] if conclusion else [],
        "effects": conclusion.effects if conclusion else [],
        "verdict": conclusion and conclusion.verdict,
        "assignments": winner and winner.assignments,
        "patches": [each.spelt() for each in recipe.patches] if recipe else [],
        "parameter_sets": [{key: each[key] for key in each if key != LOCATION_KEY} for each in declared],
        "applied": bool(state.applied),
    }


def blank_entry() -> Object:
    """For an Experiment that could not be read."""
    lists = ("parameters", "metrics", "trials", "front", "effects", "patches", "parameter_sets")
    nothing = dict.fromkeys(("winner", "verdict", "assignments"))
    return (
        {"phase": "Failed", "budget": 0, "seed": 0, "repeats": 0, "applied": False}
        | {key: [] for key in lists}
        | nothing
    )


def _trial_entry(number: int, trial: FinishedTrial) -> Object:
    return {
        "number": number,
        "name": trial.name,
        "role": trial.role.value,
        "assignments": trial.assignments,
        "values": trial.values,
        "outcome": "failed" if not trial.values else "out_of_bounds" if trial.reason else "measured",
        "reason": trial.reason,
        "message": trial.message,
        "started_at": format_time(trial.started_at),
        "finished_at": format_time(trial.finished_at),
        "line": line_of(number, trial),
    }
