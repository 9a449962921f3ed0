"""What a simulation came to."""

from typing import Any

from kuntur.scheduling.job import Job
from kuntur.scheduling.shares import shares
from kuntur.scheduling.workflow import Workflow
from kuntur.simulator.simulation import Simulation

_COUNTS = ("idle", "running", "succeeded", "failed", "evictions")


def summarise(simulation: Simulation) -> dict[str, Any]:
    """Times are seconds from the start."""
    jobs = [_job(job, simulation.start) for job in simulation.jobs.values()]
    return {
        "endTime": simulation.now - simulation.start,
        "machines": simulation.pool.machines.members.bit_count(),
        "tasks": {count: sum(job[count] for job in jobs) for count in _COUNTS},
        "jobs": jobs,
        "workflows": [
            _workflow(namespace, each, simulation.start)
            for (namespace, _), each in simulation.workflows.items()
        ],
        "invalidMachines": {
            name: machine.problem
            for name, machine in simulation.pool.machines.by_name.items()
            if machine.problem
        },
        "submitters": [
            {
                "name": share.name,
                "allocated": share.allocated,
                "usageSeconds": round(share.usage_seconds, 3),
                "realPriority": share.real_priority,
                "effectivePriority": share.effective_priority,
            }
            for share in shares(simulation.pool, simulation.now).submitters.values()
        ],
        "cycles": {"count": simulation.cycles, "cpuSeconds": round(simulation.cycle_seconds, 6)},
    }


def _job(job: Job, start: float) -> dict[str, Any]:
    saved = job.tasks.save()
    reason, message = job.explanation or (None, None)
    return {
        "namespace": job.owner.namespace,
        "name": job.owner.job,
        "phase": job.phase,
        **{count: saved[count] for count in _COUNTS},
        "submitTime": job.created - start,
        "endTime": None if job.finished_at is None else job.finished_at - start,
        "reason": reason,
        "message": message,
    }


def _workflow(namespace: str, workflow: Workflow, start: float) -> dict[str, Any]:
    reason, message = workflow.explanation or (None, None)
    return {
        "namespace": namespace,
        "name": workflow.name,
        "phase": workflow.phase,
        **workflow.counts(),
        "submitTime": workflow.flow.created - start,
        "endTime": None if workflow.finished_at is None else workflow.finished_at - start,
        "reason": reason,
        "message": message,
    }
