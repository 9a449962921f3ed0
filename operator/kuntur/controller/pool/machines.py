"""Applying the Machine objects to the pool, and writing the pool's state back to them."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import orjson

from kuntur import clock
from kuntur.api.names import API_VERSION, LIFT_QUARANTINE_ANNOTATION
from kuntur.controller.pool.machine_status import build_status
from kuntur.controller.runtime.context import Runtime
from kuntur.controller.runtime.work_queue import Lane
from kuntur.controller.tracking.status import replace_status, url_of
from kuntur.kube.client import ApiError, Object
from kuntur.scheduling.model.machine import Machine
from kuntur.translation.machines import restore_machine, set_terms, terms_in_force

_LANE = Lane("machines")
_TERMS_LANE = Lane("machine terms", width=1)
_SETTLE_SECONDS = 2.0
_WRITES_A_SECOND_WHILE_PODS_WAIT = 2


@dataclass(slots=True)
class _Stored:
    uid: str
    last_valid: Object
    """The last valid value of each field of the Machine's spec."""
    generation: int = 0
    version: str = ""
    empty: bool = True
    lifted: bool = False
    """Whether the Machine has the annotation that lifts its quarantines, and they have been lifted."""
    status: Object | None = None


class MachineObjects:
    def __init__(self, runtime: Runtime, changed: Callable[[str], None]) -> None:
        self._runtime = runtime
        self._machines = runtime.pool.machines
        self._changed = changed
        self._stored: dict[str, _Stored] = {}
        self._names: dict[str, str] = {}

    def names(self) -> list[str]:
        return list({**self._machines.by_name, **self._stored})

    def observe(self, body: Object) -> None:
        metadata, spec, status = body["metadata"], body.get("spec") or {}, body.get("status", {})
        name, uid, stored = metadata["name"], metadata["uid"], self._stored.get(metadata["name"])
        if stored is None or stored.uid != uid:
            self._names[uid] = name
            stored = self._stored[name] = _Stored(uid, restore_machine(self._runtime.pool, name, status))
        if metadata["generation"] != stored.generation:
            set_terms(self._runtime.pool, name, spec, stored.last_valid)
            stored.generation = metadata["generation"]
            stored.last_valid = terms_in_force(spec, stored.last_valid)
            self._changed(name)
            # A restart needs the valid terms, so they are written in a lane of their own.
            if spec and self._runtime.loaded.is_set():
                self.report(name, 0, _TERMS_LANE)
        lift = LIFT_QUARANTINE_ANNOTATION in metadata.get("annotations", {})
        if lift and not stored.lifted:
            self._runtime.pool.quarantine.lift(name)
            self._changed(name)
        elif status != stored.status:
            self.report(name)
        stored.version, stored.empty, stored.lifted, stored.status = (
            metadata["resourceVersion"],
            not spec,
            lift,
            status,
        )

    def forget(self, uid: str) -> None:
        name = self._names.pop(uid, "")
        if (stored := self._stored.get(name)) and stored.uid == uid:
            del self._stored[name]
            self._machines.set_terms(name)
            self._runtime.pool.quarantine.lift(name)
            self._changed(name)

    def report(self, name: str, delay: float = _SETTLE_SECONDS, lane: Lane = _LANE) -> None:
        if self._runtime.loaded.is_set():
            self._runtime.work_queue.submit(lane, (lane, name), partial(self._write, name, lane), delay)

    async def _write(self, name: str, lane: Lane) -> None:
        machine = self._machines.by_name.get(name)
        if machine and self._machines.awaits_review(machine):
            self.report(name, 0.05, lane)
            return
        try:
            if not await self._write_next(name, machine, self._stored.get(name)):
                return
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            self.report(name)  # by then the watch has shown what changed
        # Nothing waits for a Machine object, so the API server is left to the pods while they queue up.
        until = clock.monotonic() + lane.width / _WRITES_A_SECOND_WHILE_PODS_WAIT
        while self._runtime.starts_queue_up and clock.monotonic() < until:  # noqa: ASYNC110
            await asyncio.sleep(0.1)

    async def _write_next(self, name: str, machine: Machine | None, stored: _Stored | None) -> bool:
        client, url = self._runtime.client, url_of("machines", name=name)
        in_pool = machine is not None and machine.profile.in_pool
        if stored is None:
            if in_pool:
                await client.create(url_of("machines"), _empty_machine(name))
            return in_pool
        if stored.empty and not in_pool:
            await client.delete(
                url, {"preconditions": {"uid": stored.uid, "resourceVersion": stored.version}}
            )
            return True
        known = stored.status or {}
        status = machine and build_status(
            self._runtime.pool.allocations.on(machine),
            self._runtime.pool.neighbourhood.ports_on(machine),
            stored.last_valid,
            generation=stored.generation,
            stored=known,
            now=clock.now(),
        )
        if status and status != known:
            await replace_status(client, url, status)
            stored.status = status
        # Remove the annotation only after the status is written. Otherwise a restart in between would bring
        # the quarantines back.
        if stored.lifted:
            await client.patch(url, {"metadata": {"annotations": {LIFT_QUARANTINE_ANNOTATION: None}}})
        return status != known


def _empty_machine(name: str) -> Object:
    """Build a Machine with an empty spec.

    The annotation keeps kubectl from warning whoever first applies terms to the Machine.
    """
    body = {"apiVersion": API_VERSION, "kind": "Machine", "metadata": {"name": name}, "spec": {}}
    annotations = {"kubectl.kubernetes.io/last-applied-configuration": orjson.dumps(body).decode()}
    return {**body, "metadata": {"name": name, "annotations": annotations}}
