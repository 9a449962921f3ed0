"""Keeping the pool in step with Nodes and Machine objects, and the Machine objects with the pool."""

import asyncio
from dataclasses import dataclass
from functools import partial

from pydantic import ValidationError

from kuntur.api.fields import causes
from kuntur.api.machine import MachineSpec, MachineStatus
from kuntur.api.names import API_VERSION
from kuntur.api.quantities import format_amount, parse_amounts
from kuntur.api.selectors import Taint
from kuntur.api.times import parse_time
from kuntur.controller.runtime import Runtime
from kuntur.controller.status import as_stored, replace_status, shorten, url_of, validity
from kuntur.controller.writes import Lane
from kuntur.kube.client import ApiError, Object, path
from kuntur.kube.watch import Watch
from kuntur.scheduling.ads import machine_attributes
from kuntur.scheduling.machine import Machine, Node
from kuntur.scheduling.resources import Resources

# Nothing waits for a Machine object, so their writes go one at a time and leave the server to the pods.
_LANE = Lane("machines", width=1)
_PAUSE = 0.02
_SETTLE_SECONDS = 2.0
_MIRRORED_TAINTS = {f"node.kubernetes.io/{name}" for name in ("unschedulable", "not-ready", "unreachable")}


@dataclass(slots=True)
class _Stored:
    uid: str
    version: str
    generation: int
    empty: bool
    status: Object


def read_node(body: Object) -> Node:
    metadata, spec, status = body["metadata"], body.get("spec", {}), body.get("status", {})
    ready: Object = next((each for each in status.get("conditions", ()) if each["type"] == "Ready"), {})
    unready_since = parse_time(ready.get("lastTransitionTime") or metadata["creationTimestamp"])
    is_ready, cordoned = ready.get("status") == "True", spec.get("unschedulable", False)
    # On a closed node these taints repeat the cause, and would make it seem that no job matches it.
    repeated = _MIRRORED_TAINTS if cordoned or not is_ready else ()
    return Node(
        metadata["name"],
        Resources.of(parse_amounts(status.get("allocatable"))),
        metadata.get("labels", {}),
        tuple(
            Taint(each["key"], each.get("value", ""), each["effect"])
            for each in spec.get("taints", ())
            if each["effect"] != "PreferNoSchedule" and each["key"] not in repeated
        ),
        cordoned,
        None if is_ready else unready_since,
    )


class MachineObjects:
    def __init__(self, runtime: Runtime) -> None:
        self.watch = Watch(
            runtime.client,
            path("nodes"),
            changed=self._observe_node,
            gone=self._forget_node,
            seconds=runtime.pulse,
        )
        self._runtime = runtime
        self._machines = runtime.pool.machines
        self._node_uids: dict[str, str] = {}
        self._stored: dict[str, _Stored] = {}
        self._names: dict[str, str] = {}

    def observe(self, body: Object) -> None:
        metadata, spec = body["metadata"], body.get("spec") or {}
        name, uid, known = metadata["name"], metadata["uid"], self._stored.get(metadata["name"])
        self._names[uid] = name
        stored = _Stored(
            uid, metadata["resourceVersion"], metadata["generation"], not spec, body.get("status", {})
        )
        self._stored[name] = stored
        if known is None or (known.uid, known.generation) != (uid, stored.generation):
            try:
                self._machines.set_terms(name, MachineSpec.model_validate(spec))
            except ValidationError as error:
                self._machines.set_terms(name, problem="; ".join(causes(error)))
            self._changed(name)
        elif stored.status != known.status:
            self.report(name)

    def forget(self, uid: str) -> None:
        name = self._names.pop(uid, "")
        if (stored := self._stored.get(name)) and stored.uid == uid:
            del self._stored[name]
            self._machines.set_terms(name)
            self._changed(name)

    def report(self, name: str, delay: float = _SETTLE_SECONDS) -> None:
        if self._runtime.loaded.is_set():
            self._runtime.writes.submit(_LANE, (Machine, name), partial(self._write, name), delay)

    def report_all(self) -> None:
        for name in {**self._machines.by_name, **self._stored}:
            self.report(name, 0)

    def _observe_node(self, body: Object) -> None:
        node, uid = read_node(body), body["metadata"]["uid"]
        self._names[uid], self._node_uids[node.name] = node.name, uid
        if self._machines.set_node(node.name, node):
            self._changed(node.name)

    def _forget_node(self, uid: str) -> None:
        name = self._names.pop(uid, "")
        if self._node_uids.get(name) == uid:
            del self._node_uids[name]
            self._machines.set_node(name, None)
            self._changed(name)

    def _changed(self, name: str) -> None:
        self._runtime.pool_changed.set()
        self.report(name, 0)

    async def _write(self, name: str) -> None:
        client, url = self._runtime.client, url_of("machines", name=name)
        machine, stored = self._machines.by_name.get(name), self._stored.get(name)
        in_pool = machine is not None and machine.in_pool
        try:
            if stored is None and in_pool:
                body = {"apiVersion": API_VERSION, "kind": "Machine", "metadata": {"name": name}, "spec": {}}
                await client.create(url_of("machines"), body)
            elif stored is not None and stored.empty and not in_pool:
                await client.delete(
                    url, {"preconditions": {"uid": stored.uid, "resourceVersion": stored.version}}
                )
            elif stored and machine and (status := _build_status(machine, stored)) != stored.status:
                await replace_status(client, url, status)
                stored.status = status
            else:
                return
        except ApiError as error:
            if error.status not in (404, 409):
                raise
            self.report(name)  # by then the watch has shown what changed
        await asyncio.sleep(_PAUSE)


def _build_status(machine: Machine, stored: _Stored) -> Object:
    node = machine.node if machine.in_pool else None
    free, reason = machine.free.amounts(), machine.closed_because
    return as_stored(
        MachineStatus,
        {
            "observedGeneration": stored.generation,
            "state": machine.state,
            "reason": reason and shorten(reason),
            "class": machine.machine_class,
            "free": node
            and {name: format_amount(name, free.get(name, 0)) for name in node.allocatable.amounts()},
            "tasks": len(machine.attempts),
            "ad": node and machine_attributes(node, machine.terms),
            "conditions": [validity(machine.problem, generation=stored.generation, stored=stored.status)],
        },
    )
