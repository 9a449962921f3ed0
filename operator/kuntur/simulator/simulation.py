"""Plays the part of the cluster: it feeds the pool, runs cycles and carries out their decisions."""

import dataclasses
import math
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import groupby
from typing import Any

from kuntur.api.job import JobSpec
from kuntur.api.machine import MachineSpec
from kuntur.api.pods.emulation import QUICK_FAILURE
from kuntur.api.pods.growth import KILLED
from kuntur.api.pods.resource_quota import ResourceQuotaSpec
from kuntur.api.policy import PolicySpec
from kuntur.api.workflow import WorkflowSpec
from kuntur.scheduling.cycle.negotiation import negotiate, next_cycle
from kuntur.scheduling.model.allocation import Allocation, Attempt, Nomination, StopReason
from kuntur.scheduling.model.deadlines import Deadlines
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.machine import Node, OwnerReport
from kuntur.scheduling.pool.outcomes import Ending, Outcome
from kuntur.scheduling.pool.pool import Pool
from kuntur.simulator.autoscaler import Autoscaler
from kuntur.simulator.ledger import Ledger
from kuntur.simulator.manifests import Applied, Manifests
from kuntur.simulator.scenario import NodeEvent
from kuntur.simulator.timeline import Timeline
from kuntur.simulator.work import Work

Event = dict[str, Any]

_LONG_IDLE = 365 * 86_400
_OWNER_PRESENT = OwnerReport(math.inf, 1.0)


@dataclasses.dataclass(slots=True)
class _Host:
    """The computer behind a node. Its state is kept while the node is removed from the cluster."""

    node: Node
    report: OwnerReport
    removed: bool = False
    broken: bool = False


class Simulation:
    def __init__(
        self,
        manifests: Manifests,
        record: Callable[[Event], object] | None = None,
        timeline: Timeline | None = None,
    ) -> None:
        scenario = manifests.scenario
        self.pool = Pool()
        self._work = Work(self.pool, manifests.config_maps)
        self.jobs, self.workflows = self._work.jobs, self._work.workflows
        self.start = self.now = scenario.start
        self.ledger = Ledger()
        self.left_out = manifests.left_out
        self.cycles = 0
        self.cycle_seconds = 0.0
        self._end = scenario.start + scenario.duration
        self._open_ended = manifests.open_ended
        self._record = record
        self._timeline = timeline
        self._script: Deadlines[Callable[[], object]] = Deadlines()
        self._unapplied = 0
        self._exits: Deadlines[Attempt] = Deadlines()
        self._endings: dict[Attempt, tuple[float, int, str | None]] = {}
        self._unreported: defaultdict[str, list[Attempt]] = defaultdict(list)
        self._hosts: dict[str, _Host] = {}
        self._rejecting: set[str] = set()
        """The nodes that refuse every pod."""
        self._next_cycle = self.now
        self._has_shrunk = False
        self.autoscaler = Autoscaler(self.pool, self._hosts, self._scale_up, self._scale_down)
        for nodes in scenario.nodes:
            for node in nodes.nodes():
                self._add_node(node)
        for at, key, facts in manifests.stored:
            self.at(at, partial(self._work.storage.put, key, facts))
        for applied in manifests.applied:
            self._unapplied += applied.at <= scenario.duration
            self.at(applied.at, partial(self._apply, applied))
        for event in scenario.events:
            self.at(event.at, partial(self._change_node, event))

    @property
    def at_rest(self) -> bool:
        """Whether nothing more is due at this instant."""
        return self._due() > self.now

    def at(self, seconds: float, action: Callable[[], object]) -> None:
        """Schedule `action` for `seconds` after the start. The action runs before that instant's cycle."""
        self._script.set(action, self.start + seconds)

    def run(self) -> None:
        while self.step():
            pass

    def step(self) -> bool:
        """Move to the next instant, apply what is due and run a cycle. Return False once the run is over."""
        if self.cycles and not (
            self.pool.jobs
            or self._endings
            or self._unapplied
            or self._work.moved
            or self._work.wake_ups.earliest() < math.inf
            or self.autoscaler.due() < math.inf
            or self._has_shrunk
        ):
            return False
        due = self._due()
        if due == math.inf and self._open_ended:
            return False
        self._move_to(max(self.now, min(due, self._end)))
        if due > self._end:
            return False
        for attempt in self._exits.pop_due(self.now):
            self._exit(attempt)
        for action in self._script.pop_due(self.now):
            action()
        self.autoscaler.deliver(self.now)
        for opening in self._work.advance(self.now):
            self.ledger.let_pass(opening.job, opening.passed, self.now)
        self._cycle()
        return True

    def _move_to(self, instant: float) -> None:
        if self.pool.machines.charging:
            self.ledger.waive(instant - self.now, self.pool.submitters.active.values())
        self.ledger.passed(instant - self.now, self.pool.machines.weight, self.pool.machines.size)
        self.autoscaler.passed(instant - self.now)
        self.now = instant
        if self._timeline:
            self._timeline.now = instant - self.start

    def _due(self) -> float:
        deadlines = self._script.earliest(), self._exits.earliest(), self._work.wake_ups.earliest()
        return min(*deadlines, self.autoscaler.due(), self._next_cycle)

    def _cycle(self) -> None:
        began = time.process_time()
        decisions = negotiate(self.pool, self.now)
        self.cycle_seconds += time.process_time() - began
        self.cycles += 1
        for nomination in decisions.reservations:
            if nomination.job and nomination in self.pool.nominations.of(nomination.job):
                self._note("reserve", nomination, _index_for(nomination, nomination.job))
        if self._rejecting:
            for _, together in groupby(decisions.starts, lambda each: each.launch or each):
                self._launch([*together])
        else:
            self._launch(decisions.starts)
        for attempt in decisions.stops:
            if attempt in self._endings:  # unless it was refused just now
                self._signal(attempt)
        self._count_launches()
        if self._timeline:
            changed = decisions.machines if self.cycles > 1 else self.pool.machines.by_slot
            self._timeline.review(changed, self.pool.allocations)
        self._has_shrunk = self.autoscaler.review(self.now)
        # Carrying the decisions out may have changed what the cycle expected.
        is_due = self._work.moved or self._has_shrunk
        self._next_cycle = self.now if is_due else next_cycle(self.pool, self.now)

    def _launch(self, attempts: list[Attempt]) -> None:
        """Start these tasks. If any is refused none starts, so they must then be one task or one gang."""
        if not (self._rejecting and any(each.machine.name in self._rejecting for each in attempts)):
            for attempt in attempts:
                self._begin(attempt)
            return
        for attempt in attempts:
            if attempt.machine.name in self._rejecting:
                self._note("refuse", attempt, attempt.index)
                self.pool.end(attempt, Ending(refusal="the node rejects pods"), self.now)
            else:
                self.pool.end(attempt, Ending(told_to_stop=StopReason.GANG), self.now)
        self._work.follow(attempts[0].job)

    def _begin(self, attempt: Attempt) -> None:
        behaviour, machine = self._work.behaviours[attempt.owner], attempt.machine.name
        if self._record:
            self._note("start", attempt, attempt.index)
        self.pool.began(attempt, self.now)
        self.ledger.began(attempt, self.now)
        self.autoscaler.note(machine)
        if self._timeline:
            self._timeline.began(attempt)
        is_broken, memory = self._hosts[machine].broken, attempt.requests.memory
        end = QUICK_FAILURE if is_broken else behaviour.run(attempt.index, memory)
        self._plan_exit(attempt, self.now + end.runtime, end.code, end.reason)

    def _signal(self, attempt: Attempt) -> None:
        behaviour = self._work.behaviours[attempt.owner]
        if attempt.stopping is not StopReason.MAX_RUNTIME:
            self._note("evict", attempt, attempt.index, reason=str(attempt.stopping))
        if attempt.stopping is StopReason.NODE_LOST or not behaviour.ignore_sigterm:
            self._plan_exit(attempt, self.now, behaviour.signalled_exit_code)
        elif (killed_at := self.now + attempt.grace_period) < self._endings[attempt][0]:
            self._plan_exit(attempt, killed_at, KILLED)

    def _plan_exit(self, attempt: Attempt, at: float, exit_code: int, reason: str | None = None) -> None:
        self._endings[attempt] = at, exit_code, reason
        self._exits.set(attempt, at)

    def _exit(self, attempt: Attempt) -> None:
        host = self._hosts[attempt.machine.name]
        silent = host.removed or host.node.unready_since is not None
        if silent and attempt.stopping is not StopReason.NODE_LOST:
            self._unreported[host.node.name].append(attempt)
            return
        at, exit_code, reason = self._endings.pop(attempt)
        if self._record and attempt.stopping in (None, StopReason.MAX_RUNTIME):
            cause = {"reason": str(why)} if (why := attempt.stopping or reason) else {}
            self._note("finish", attempt, attempt.index, exitCode=exit_code, **cause)
        ending = Ending(exit_code, reason or "Error", told_to_stop=attempt.stopping, finished_at=at)
        outcome = self.pool.end(attempt, ending, self.now)
        self.ledger.ended(attempt, self.now)
        self.autoscaler.note(host.node.name)
        if self._timeline:
            self._timeline.ended(attempt)
        if attempt.launch:
            self._count_launches()
        else:
            self._count([attempt], outcome)

    def _count_launches(self) -> None:
        ran = (each for each in self.pool.take_settled() if each.attempt.running_since is not None)
        for (_, outcome), members in groupby(ran, lambda each: (each.attempt.launch, each.outcome)):
            self._count([each.attempt for each in members], outcome)

    def _count(self, attempts: list[Attempt], outcome: Outcome | None) -> None:
        """Act on the outcome of one task, or of the members of a launch."""
        self.ledger.counted(attempts, outcome, self.now)
        for attempt in attempts:
            if self._timeline and outcome is Outcome.EVICTED:
                self._timeline.evicted(attempt)
            if attempt.job and outcome is Outcome.SUCCEEDED:
                self._work.note_success(attempt.job, attempt.index)
        if attempts[0].job and outcome in (Outcome.RETRIED, Outcome.FAILED):
            self._work.note_failure(attempts[0].job, self.now)
        self._work.follow(attempts[0].job)

    def _note(self, event: str, allocation: Allocation, index: int, **more: object) -> None:
        if self._record:
            if step := allocation.job and self._work.steps.get(allocation.job):
                more |= {"workflow": allocation.owner.workflow, "step": step}
            self._record(
                {
                    "time": round(self.now - self.start, 6),
                    "event": event,
                    "namespace": allocation.owner.namespace,
                    "job": allocation.owner.job,
                    "index": index,
                    "machine": allocation.machine.name,
                    **more,
                }
            )

    def _add_node(self, node: Node) -> None:
        host = self._hosts[node.name] = _Host(node, OwnerReport(self.start - _LONG_IDLE, 0.0))
        self._rejecting.discard(node.name)
        self.pool.machines.set_node(node.name, node)
        self.pool.machines.set_report(node.name, host.report)
        self.autoscaler.note(node.name)

    def _scale_up(self, node: Node) -> None:
        self._add_node(node)
        self._note_node("add", node.name)

    def _scale_down(self, name: str) -> None:
        self._change_node(NodeEvent(at=0, machine=name, removed=True))
        self._note_node("remove", name)

    def _note_node(self, event: str, name: str) -> None:
        if self._record:
            self._record({"time": round(self.now - self.start, 6), "event": event, "machine": name})

    def _change_node(self, event: NodeEvent) -> None:
        machines, host = self.pool.machines, self._hosts[event.machine]
        node, was = host.node, (host.report, host.removed)
        if event.owner_present is not None and event.owner_present != (host.report is _OWNER_PRESENT):
            host.report = _OWNER_PRESENT if event.owner_present else OwnerReport(self.now, 0.0)
        for switch in event.model_fields_set & {"removed", "broken"}:
            setattr(host, switch, getattr(event, switch))
        if "reject_pods" in event.model_fields_set:
            (self._rejecting.add if event.reject_pods else self._rejecting.discard)(node.name)
        if event.cordoned is not None:
            node = dataclasses.replace(node, cordoned=event.cordoned)
        if event.ready is not None and event.ready != (node.unready_since is None):
            node = dataclasses.replace(node, unready_since=None if event.ready else self.now)
        host.node = node
        if was != (host.report, host.removed):
            machines.set_report(node.name, None if host.removed else host.report)
        if event.lift_quarantine:
            self.pool.quarantine.lift(node.name)
        machines.set_node(node.name, None if host.removed else node)
        self.autoscaler.note(node.name)
        for attempt in self._unreported.pop(node.name, ()):
            if attempt in self._endings:
                self._exits.cancel(attempt)
                self._exit(attempt)

    def _apply(self, applied: Applied) -> None:
        self._unapplied -= 1
        match applied.spec:
            case PolicySpec():
                self.pool.set_policy(applied.spec, self.now)
                for name in self.pool.machines.by_name:
                    self.autoscaler.note(name)
                if self._timeline:
                    self._timeline.policy_changed(self.pool.machines)
            case MachineSpec():
                self.pool.machines.set_terms(applied.name, applied.spec)
            case ResourceQuotaSpec():
                self.pool.set_quota(applied.namespace, applied.name, applied.spec, self.now)
            case JobSpec():
                self._work.apply_job(applied.namespace, applied.name, applied.spec, self.now)
            case WorkflowSpec():
                self._work.apply_workflow(applied.namespace, applied.name, applied.spec, self.now)


def _index_for(reservation: Nomination, job: Job) -> int:
    """Return the task that a reservation would start next."""
    rank = reservation.gang.members.index(reservation) if reservation.gang else 0
    return job.tasks.next_idle() + rank
