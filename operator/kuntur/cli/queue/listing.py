"""Reading the queue, either once or continuously."""

import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass

from kuntur.api.totals import LONG_QUEUE
from kuntur.cli.queue.view import View, details, totals
from kuntur.cli.render.output import Format, print_data, print_objects
from kuntur.cli.render.screen import redraw
from kuntur.client.cluster.access import Cluster, for_each, plural_of, selecting, tidy
from kuntur.client.cluster.external import has_reports
from kuntur.client.cluster.naming import (
    QUEUE,
    WORK,
    inner_prefix,
    is_inside,
    matches,
    missing,
    name_of,
    require_namespace,
    steps_selector,
)
from kuntur.client.cluster.watching import Source, mirrored, sources_of
from kuntur.client.queue.rows import Row, add_up, build_rows, with_every_step
from kuntur.errors import UserError
from kuntur.kube.client import Object
from kuntur.kube.long_lists import count_of
from kuntur.remarks import tell


@dataclass(frozen=True)
class Filter:
    names: tuple[str, ...]
    phases: frozenset[str]
    user: str | None
    labels: str | None
    job_class: str | None = None

    def __post_init__(self) -> None:
        if self.names and self.labels:
            raise UserError("give names or --selector, not both")

    def needs_spec(self, view: View) -> bool:
        return bool(self.user or self.job_class) or not (view.output is Format.TABLE or view.only_totals)

    def rows(self, bodies: Iterable[Object]) -> list[Row]:
        rows = build_rows(bodies)
        return [
            row
            for row in (with_every_step(rows) if self.names else rows)
            if (not self.phases or row.phase in self.phases)
            and (not self.user or row.body["spec"].get("user") == self.user)
            and (not self.job_class or row.job_class == self.job_class)
        ]

    def listed(self, rows: list[Row]) -> list[Row]:
        """The rows to show.

        Steps that have succeeded are normally hidden, as thousands would bury the rest.
        """
        if self.names or self.phases or self.labels:
            return rows
        return [row for row in rows if not (row.is_step and row.phase == "Succeeded")]


async def read_bodies(cluster: Cluster, wanted: Filter, view: View) -> list[Object]:
    read = cluster.objects if wanted.needs_spec(view) else cluster.summaries
    if wanted.names:
        bodies = await _whole(cluster, await _named(cluster, wanted.names))
        uids = {body["metadata"]["uid"] for body in bodies}
        for workflow in {_key(body): body for body in bodies if body["kind"] == "Workflow"}.values():
            selector = steps_selector(workflow)
            for each in (*await read("jobs", selector), *await cluster.objects("workflows", selector)):
                if each["metadata"]["uid"] not in uids and is_inside(each, workflow):
                    uids.add(each["metadata"]["uid"])
                    bodies.append(each)
    else:
        bodies = [each for plural in await _listable(cluster) for each in await read(plural, wanted.labels)]
    if not bodies:
        await require_namespace(cluster)
    return bodies


async def show(cluster: Cluster, wanted: Filter, view: View) -> None:
    if view.only_totals:
        _print_totals(await _add_up(cluster, wanted, view), view)
        return
    rows = wanted.rows(await read_bodies(cluster, wanted, view))
    if view.output.is_data:
        print_objects([row.body for row in rows if row.exists], view.output)
    else:
        if not rows:
            tell(f"nothing to show {cluster.where}")
        for line in _page(rows, wanted, view):
            print(line)


async def follow(cluster: Cluster, wanted: Filter, view: View) -> None:
    """Keep showing the queue. Redraw a terminal; elsewhere, print each row again when it changes."""
    await require_namespace(cluster)
    found = {_key(each): each for each in await _named(cluster, wanted.names)}
    named = {key: each["kind"] for key, each in found.items()}
    sources = sources_of(found.values()) or [
        Source(plural, selecting(wanted.labels)) for plural in await _listable(cluster)
    ]
    seen: dict[tuple[str, str], tuple[Row, object]] | None = None
    async with mirrored(cluster, sources, whole=bool(named) or wanted.needs_spec(view)) as mirror:
        async for _ in mirror.changes():
            rows = wanted.rows(each for each in mirror.objects.values() if not named or _among(each, named))
            if sys.stdout.isatty() and not view.output.is_data:
                _redraw(_page(rows, wanted, view))
                continue
            now = {(row.namespace, row.name): (row, _state(row, view)) for row in rows}
            earlier, view = view, view.suiting(rows)
            if seen is None:
                _print_changes(wanted.listed(rows), rows, view, heading=True)
            else:
                changed = [
                    row for key, (row, state) in now.items() if key not in seen or seen[key][1] != state
                ]
                gone = [row for key, (row, _) in seen.items() if key not in now and row.exists]
                removed = [
                    Row(row.name, row.body, {"phase": "Removed"})
                    for row in gone
                    if row.body["metadata"]["uid"] not in mirror.objects and not view.output.is_data
                ]
                if changed or removed:
                    _print_changes([*changed, *removed], rows, view, heading=view != earlier)
            seen = now
            sys.stdout.flush()


async def _add_up(cluster: Cluster, wanted: Filter, view: View) -> dict[str, int]:
    if not (wanted.names or wanted.labels or wanted.needs_spec(view)):
        # This request also shows that the user may list the Jobs.
        count, version = await count_of(cluster.client, cluster.url("jobs"))
        if count >= LONG_QUEUE and (tally := await _add_up_saved(cluster, wanted, count, int(version))):
            return tally
    return add_up(wanted.rows(await read_bodies(cluster, wanted, view)))


async def _add_up_saved(cluster: Cluster, wanted: Filter, count: int, asked_at: int) -> dict[str, int] | None:
    from kuntur.client.queue.totals import summed_jobs

    if (summed := await summed_jobs(cluster, count, asked_at)) is None:
        return None
    sums, steps = summed
    plurals = (plural for plural in await _listable(cluster) if plural != "jobs")
    rows = wanted.rows([*steps, *[each for plural in plurals for each in await cluster.summaries(plural)]])
    return add_up(rows, (each for each in sums if not wanted.phases or each.phase in wanted.phases))


def _print_totals(tally: dict[str, int], view: View) -> None:
    if view.output.is_data:
        print_data(tally, view.output)
    else:
        print(totals(tally))


async def _listable(cluster: Cluster) -> tuple[str, ...]:
    return QUEUE if await has_reports(cluster) else WORK


async def _named(cluster: Cluster, names: tuple[str, ...]) -> list[Object]:
    found = await for_each(names, lambda name: matches(cluster, name, QUEUE))
    if problems := [missing(cluster, name) for name, some in zip(names, found, strict=True) if not some]:
        await require_namespace(cluster)
        raise UserError(*problems)
    return list({each["metadata"]["uid"]: each for some in found for each in some}.values())


async def _whole(cluster: Cluster, summaries: list[Object]) -> list[Object]:
    bodies = await for_each(map(cluster.url_of, summaries), cluster.client.get)
    return [tidy(body, plural_of(body)) for body in bodies]


def _key(body: Object) -> tuple[str, str]:
    return body["metadata"]["namespace"], name_of(body)


def _among(body: Object, named: dict[tuple[str, str], str]) -> bool:
    """Whether the object is one of those that were named, which come with their kinds, or is part of one."""
    namespace, name = _key(body)
    workflows = (each for (space, each), kind in named.items() if (space, kind) == (namespace, "Workflow"))
    return (namespace, name) in named or name.startswith(tuple(map(inner_prefix, workflows)))


def _state(row: Row, view: View) -> object:
    """A value that changes whenever the row is worth printing again."""
    if view.output.is_data:
        return row.body["metadata"]["resourceVersion"]
    fields = ("phase", "reason", "succeeded", "running", "idle", "failed")
    return [*map(row.status.get, fields), row.gang_size, row.body["metadata"].get("generation")]


def _page(rows: list[Row], wanted: Filter, view: View) -> list[str]:
    if view.only_totals:
        return [totals(add_up(rows))]
    listed = wanted.listed(rows)
    table = view.suiting(listed).table(listed)
    if view.only_rows:
        return table[1:]
    more = [line for row in rows if wanted.names and "spec" in row.body for line in details(row)]
    return [*table, "", totals(add_up(rows)), *more]


def _redraw(lines: list[str]) -> None:
    height = shutil.get_terminal_size().lines
    if len(lines) >= height:
        kept = max(1, height - 4)
        lines = [*lines[:kept], f"... and {len(lines) - kept - 2:,} more lines", *lines[-2:]]
    redraw(lines)


def _print_changes(changed: list[Row], rows: list[Row], view: View, *, heading: bool) -> None:
    if view.output.is_data:
        for data in [add_up(rows)] if view.only_totals else [row.body for row in changed if row.exists]:
            print("---\n" * (view.output is Format.YAML), end="")
            print_data(data, view.output)
    elif view.only_totals:
        print(totals(add_up(rows)))
    else:
        # Lay the row out with the longest name, so that the columns stay under their headings.
        longest = sorted(rows, key=lambda row: len(row.name))[-1:]
        lines = view.table([*changed, *longest])[: len(changed) + 1]
        for line in lines[0 if heading and not view.only_rows else 1 :]:
            print(line)
