"""Which tasks a step has, and which of them are left for its next Job."""

from kuntur.api.notations.indexes import IndexSet
from kuntur.api.plan import Plan
from kuntur.api.step_parts import as_retried
from kuntur.api.workflow import Step
from kuntur.scheduling.dag.steps import Progress


def all_tasks(plan: Plan, step: Step, progress: Progress) -> IndexSet:
    if step.noop:
        return IndexSet()
    spec = plan.job_spec(as_retried(step, progress.failures))
    size = progress.item_count if spec.items_from else None
    return IndexSet.parse(spec.indexes) if spec.indexes else IndexSet.below(size or spec.size)


def tasks_left(plan: Plan, step: Step, progress: Progress) -> str | None:
    """Return the indexes of the step's tasks that are not done or cancelled, or None if that is all."""
    return str(_unfinished(plan, step, progress)) if progress.done or progress.cancelled else None


def is_cut_off(plan: Plan, step: Step, progress: Progress, expected: IndexSet) -> bool:
    """Whether the step has no task left among those that its `afterEach` is `expected` to let start."""
    if plan.job_spec(step).items_from and not progress.item_count:
        return not expected.without(progress.done).without(progress.cancelled)
    left = _unfinished(plan, step, progress)
    return not left.without(left.without(expected).widened(_gang_size(plan, step, progress)))


def _unfinished(plan: Plan, step: Step, progress: Progress) -> IndexSet:
    """The tasks for the step's next Job. An edit or `onRetry` may have put them in other gangs."""
    size = _gang_size(plan, step, progress)
    undone = all_tasks(plan, step, progress).without(progress.done).widened(size)
    return undone.without(progress.cancelled.widened(size))


def _gang_size(plan: Plan, step: Step, progress: Progress) -> int:
    spec = plan.job_spec(as_retried(step, progress.failures))
    return spec.gang_size(progress.item_count if spec.items_from else None)
