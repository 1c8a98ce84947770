"""The contract between the loop and a controller."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from .._base import schema
from .._base.argument_spec import argument_spec
from .._base.errors import Problem
from .._kube.connection_options import with_environment
from .._kube.objects import Kind
from .attempt import Attempt
from .kinds import ManagedKind
from .options import TaskOptions
from .outcomes import Outcome, done
from .results import build_result
from .runner import Runner, naming_unfinished, unexpected
from .sources import Sources
from .stores import ObjectStore
from .subjects import Subject, SubjectReport
from .task import Task

Spec = TypeVar("Spec")
Options = TypeVar("Options", bound=TaskOptions)


class Controller(Generic[Spec, Options]):
    """The base of every controller.

    Its module's arguments are the fields of ``options_type``, which apply to every source, and of ``spec_type``.
    """

    module: ClassVar[str]
    options_type: ClassVar[type[TaskOptions]] = TaskOptions
    spec_type: ClassVar[type]
    kinds: ClassVar[tuple[ManagedKind, ...]]
    """The kinds that are subjects, ours first."""
    companions: ClassVar[tuple[ManagedKind, ...]] = ()
    """The kinds that subjects refer to or produce."""
    status_stores: ClassVar[Mapping[Kind, type[ObjectStore]]] = {}
    """For each upstream kind whose status cannot simply be replaced, the store that keeps it."""
    needs_name: ClassVar[bool] = True
    not_offered: ClassVar[tuple[str, ...]] = ()
    """The options of other modules that make no sense for this one."""

    def __init__(self, task: Task[Options]) -> None:
        self.task = task
        self.options = task.options

    def reconcile(self, attempt: Attempt[Spec]) -> Outcome:
        """Move one subject towards its spec. Called from several threads, and again after a conflict or a wait."""
        raise NotImplementedError

    def remove(self, attempt: Attempt[Spec]) -> Outcome:
        """Serve ``state: absent``, which needs no spec."""
        if attempt.holder is None:
            return done("Absent", "It has no record.")
        attempt.kube.delete(attempt.holder)
        return naming_unfinished(attempt, done("Removed", "Removed its record.", why=""), self.unfinished)

    def unfinished(self, attempt: Attempt[Spec]) -> str:
        """Say, from the status alone, what has been written and is neither proved nor undone."""
        return ""

    def show_problem(self, attempt: Attempt[Spec], problem: Problem) -> None:
        """Put a failure into the status of an object, beyond the Ready condition that the runner sets on ours.

        It is called for every failure of an upstream kind, and for a terminal one of ours.
        """

    def run(self, subjects: Sequence[Subject[Spec]]) -> list[SubjectReport]:
        work = self.remove if self.options.removes_records else self.reconcile
        return Runner(self.task, work, self.show_problem, self.unfinished).run(self.in_shard(subjects))

    def in_shard(self, subjects: Sequence[Subject[Any]]) -> list[Subject[Any]]:
        shard = self.options.shard
        return [subject for subject in subjects if shard is None or shard.holds(subject.namespace, subject.name)]

    def returns(self, reports: Sequence[SubjectReport]) -> dict[str, Any]:
        """Build the module's own return values, beside the common ones."""
        return {}

    @classmethod
    def kinds_for(cls, options: Any) -> tuple[ManagedKind, ...]:
        """Return those of ``kinds`` that a task with these options reads."""
        return cls.kinds

    @classmethod
    def argument_spec(cls) -> dict[str, Any]:
        # A spec's required fields are not required of a task that takes its subjects from another source.
        own = {
            name: {key: value for key, value in argument.items() if key != "required"}
            for name, argument in argument_spec(cls.spec_type).items()
        }
        every = argument_spec(cls.options_type) | own
        return {name: argument for name, argument in every.items() if name not in cls.not_offered}

    @classmethod
    def execute(
        cls, arguments: Mapping[str, Any], environment: Mapping[str, str], *, check_mode: bool, diff_mode: bool
    ) -> dict[str, Any]:
        """Run one task, given arguments that Ansible has checked against the argument spec."""
        task = None
        try:
            given = with_environment(_picked(cls.options_type, arguments), environment)
            options = schema.parse(cls.options_type, given)
            sources = Sources(options, cls.kinds_for(options), cls.companions, cls.status_stores)
            with Task(cls.module, options, sources.manifests, check_mode=check_mode, diff_mode=diff_mode) as task:
                spec = _picked(cls.spec_type, arguments)
                subjects = sources.subjects(task.cluster.client(), cls.spec_type, spec, needs_name=cls.needs_name)
                for warning in sources.warnings(task, subjects):
                    task.warn(warning)
                controller = cls(task)  # type: ignore[arg-type]
                reports = controller.run(subjects)
                return build_result(task, reports) | controller.returns(reports)
        except Exception as error:  # users get a message, never a traceback
            problem = error if isinstance(error, Problem) else unexpected(error)
            changed = task is not None and task.cluster.has_written
            return {"changed": changed, "failed": True, "msg": problem.message, "reason": problem.reason}


def _picked(model: type, arguments: Mapping[str, Any]) -> dict[str, Any]:
    return {field.name: arguments[field.name] for field in schema.fields(model) if field.name in arguments}
