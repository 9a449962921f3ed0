"""The machines, as `kuntur status` lists them."""

import time
from collections import Counter
from typing import get_args

from kuntur.api.machine import State
from kuntur.classad import Context, check_expression
from kuntur.cli.render.output import Format, print_objects
from kuntur.cli.render.tables import print_table
from kuntur.client.cluster.access import Cluster
from kuntur.client.pool.replica import build_pool
from kuntur.client.pool.snapshot import Snapshot, read_machines, read_pool
from kuntur.errors import UserError, blaming
from kuntur.kube.client import Object
from kuntur.remarks import counted, naturally
from kuntur.scheduling.machines.ads import live_ad
from kuntur.scheduling.model.resources import GIB, Resources, total
from kuntur.translation.machines import read_resources


async def show(
    cluster: Cluster,
    *,
    names: list[str],
    states: list[str],
    constraint: str | None,
    totals: bool,
    output: Format,
) -> None:
    snapshot = None if constraint is None else await read_pool(cluster)
    machines = list(snapshot.machines) if snapshot else await read_machines(cluster)
    machines.sort(key=lambda each: naturally(each["metadata"]["name"]))
    if unknown := sorted(set(names) - {each["metadata"]["name"] for each in machines}):
        raise UserError(*(f"there is no Machine {name!r}" for name in unknown))
    machines = [
        each
        for each in machines
        if (not names or each["metadata"]["name"] in names) and (not states or _state(each) in states)
    ]
    if snapshot and constraint is not None:
        machines = _satisfying(snapshot, machines, constraint)
    if output.is_data:
        print_objects(machines, output)
        return
    if machines and not totals:
        _print_machines(machines, wide=output is Format.WIDE)
        print()
    print(_totals(machines))


def _state(machine: Object) -> str:
    return str(machine.get("status", {}).get("state", "Offline"))


def _satisfying(snapshot: Snapshot, machines: list[Object], constraint: str) -> list[Object]:
    with blaming("--constraint"):
        expression = check_expression(constraint)
    now = time.time()
    known, context = build_pool(snapshot, now).machines.by_name, Context(now)
    return [
        body
        for body in machines
        if (machine := known.get(body["metadata"]["name"]))
        and expression.holds(live_ad(machine, machine.report, now), {}, context)
    ]


def _room(machine: Object) -> tuple[Resources, Resources]:
    """The machine's free resources and its total resources."""
    status = machine.get("status", {})
    free, every = status.get("free"), status.get("node", {}).get("allocatable")
    return read_resources(free), read_resources(every)


def _parts(free: Resources, every: Resources) -> dict[str, str]:
    return {
        "cpu": f"{free.cpu / 1000:g}/{every.cpu / 1000:g}",
        "memory": f"{round(free.memory / GIB, 1):g}/{round(every.memory / GIB, 1):g}Gi",
        "gpu": f"{free.gpus}/{every.gpus}" if every.gpus else "",
    }


def _print_machines(machines: list[Object], *, wide: bool) -> None:
    rows = []
    for each in machines:
        status, room = each.get("status", {}), _parts(*_room(each))
        rows.append(
            {
                "name": each["metadata"]["name"],
                "state": _state(each),
                "tasks": str(status.get("tasks", 0)),
                **{f"free-{name}": amounts for name, amounts in room.items()},
                "class": status.get("class", ""),
                "arch": status.get("ad", {}).get("Arch", "") if wide else "",
                "window": status.get("window", ""),
                "closure": status.get("closure", {}).get("summary", ""),
                "reason": status.get("reason", ""),
            }
        )
    used = [column for column in rows[0] if any(row[column] for row in rows)]
    print_table(used, ([row[column] or "-" for column in used] for row in rows))


def _totals(machines: list[Object]) -> str:
    tally, rooms = Counter(map(_state, machines)), [_room(each) for each in machines]
    states = ", ".join(f"{tally[state]:,} {state.lower()}" for state in get_args(State) if tally[state])
    parts = _parts(total(free for free, _ in rooms), total(every for _, every in rooms))
    free = ", ".join(f"{amounts} {name}" for name, amounts in parts.items() if amounts)
    return counted(len(machines), "machine") + (f": {states}\nFree: {free}" if machines else "")
