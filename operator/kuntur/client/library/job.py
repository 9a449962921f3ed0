"""A submitted Job or Workflow, as a program sees it."""

import asyncio
import os
from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from kuntur.api.job import Failure
from kuntur.api.notations.indexes import IndexSet
from kuntur.api.totals import COUNTS
from kuntur.client.cluster.access import Cluster
from kuntur.client.cluster.naming import inner_prefix, name_of, title
from kuntur.client.library.session import Session
from kuntur.client.logs.reading import read_log
from kuntur.client.logs.traces import Wanted
from kuntur.client.queue import changes
from kuntur.client.queue.outputs import fetch_outputs
from kuntur.client.queue.progress import unseen
from kuntur.client.queue.tasks import Task, cancel_tasks, list_tasks
from kuntur.client.queue.waiting import ENDS, await_ends, watching
from kuntur.errors import UserError
from kuntur.kube.client import Object
from kuntur.spool.fetching import Fetched

_T = TypeVar("_T")


@dataclass(frozen=True)
class Status:
    """How far the work has come. The counts are of a Job's tasks, or of a Workflow's steps."""

    phase: str
    """Idle, Running, Held, Succeeded or Failed, or Removed for work that no longer exists."""
    succeeded: int
    running: int
    idle: int
    failed: int
    reason: str | None
    """One word that says why the work is waiting, why it is held, or why it failed."""
    message: str | None
    """A readable explanation of `reason`."""
    failed_indexes: tuple[int, ...]
    """The tasks that have failed and have no retry left."""
    failures: tuple[Failure, ...]
    """The latest attempts that failed, each with its index, item, exit code and the end of its log."""

    @property
    def ended(self) -> bool:
        return self.phase in ENDS

    @property
    def ok(self) -> bool:
        """Whether the work has succeeded."""
        return self.phase == "Succeeded"


class Job:
    """A Job or a Workflow in the cluster. Get one from `Client.run`, `Client.submit` or `Client.job`."""

    def __init__(self, session: Session, body: Object, submitted: float | None = None) -> None:
        self.name: str = name_of(body).rstrip("/")
        """The name that the commands accept."""
        self.namespace: str = body["metadata"]["namespace"]
        self._session = replace(session, namespace=self.namespace)
        self._body, self._submitted = body, submitted

    def __repr__(self) -> str:
        return f"<{title(self._body)} in {self.namespace}>"

    def status(self) -> Status:
        """Read the present status."""
        found = self._session.call(self._current)
        return _status(found.get("status", {}) if found else {"phase": "Removed"})

    def wait(self, timeout: float | None = None) -> Status:
        """Wait until the work ends, and return its last status, whether or not it succeeded.

        Raises TimeoutError after `timeout` seconds. The work then continues.
        """

        async def follow(cluster: Cluster) -> Object:
            async with asyncio.timeout(timeout), watching(cluster, [self._body]) as mirror:
                [summary] = await await_ends(mirror, [self._body], unseen, _ignore)
            return (await self._current(cluster) or {}).get("status") or summary

        return _status(self._session.call(follow))

    def logs(
        self,
        index: int | None = None,
        *,
        step: str | None = None,
        attempt: int | None = None,
        container: str | None = None,
        tail: int | None = None,
    ) -> str:
        """Return a task's stdout and stderr so far, or only the last `tail` lines.

        The default task is the latest to fail, or else the first. Of a gang that failed, it is the member
        that failed first. For a Workflow, name the `step`.
        """
        if step and self._body["kind"] == "Job":
            raise UserError(f"{title(self._body)} has no steps; leave out `step`")
        name = inner_prefix(name_of(self._body)) + step if step else self._exact_name
        wanted, chunks = Wanted(name, index, attempt, container, None, tail, False), list[bytes]()
        self._by_name(lambda cluster: read_log(cluster, wanted, chunks.append, _ignore))
        return b"".join(chunks).decode(errors="replace")

    def fetch(self, to: str | os.PathLike[str] | None = None) -> Fetched:
        """Download the outputs of the tasks that have finished into a folder. This can be repeated.

        The default is the current folder or, for an HTCondor file, the places that the file names.
        """
        folder = None if to is None else Path(to).expanduser()
        return self._by_name(lambda cluster: fetch_outputs(cluster, self._body, folder, self._submitted))

    def tasks(self) -> list[Task]:
        """List a Job's tasks, each with its item, its state and its latest attempt."""
        return list(self._by_name(lambda cluster: list_tasks(cluster, self._exact_name)))

    def cancel(self, indexes: int | str | Iterable[int]) -> None:
        """Cancel some of a Job's tasks, given as numbers or as text such as "7,20-29".

        A member of a gang is cancelled together with the other members.
        """
        text = str(indexes if isinstance(indexes, int | str) else IndexSet(indexes))
        self._by_name(lambda cluster: cancel_tasks(cluster, self._exact_name, text))

    def hold(self) -> None:
        """Evict the running tasks, and start no more until `release`."""
        self._change(changes.hold)

    def release(self) -> None:
        """Undo `hold`. Raises UserError if the work stays held for another cause."""
        self._change(changes.release)

    def remove(self) -> None:
        """Stop the tasks, and delete the Job or Workflow. If that is already gone, nothing happens."""
        if self.status().phase != "Removed":
            self._change(changes.remove)

    @property
    def _exact_name(self) -> str:
        return f"{'kjob' if self._body['kind'] == 'Job' else 'kflow'}/{self._body['metadata']['name']}"

    async def _current(self, cluster: Cluster) -> Object | None:
        """The object as it is now. A later one of the same name is not this one."""
        found = await cluster.client.find(cluster.url_of(self._body))
        return found if found and found["metadata"]["uid"] == self._body["metadata"]["uid"] else None

    def _change(self, change: Callable[[Cluster, changes.Choice, changes.Report], Awaitable[None]]) -> None:
        self._by_name(
            lambda cluster: change(cluster, changes.Choice([self._exact_name], None, False), _ignore)
        )

    def _by_name(self, action: Callable[[Cluster], Awaitable[_T]]) -> _T:
        """Run an action that finds the object by its name, unless another object has taken that name."""

        async def checked(cluster: Cluster) -> _T:
            found = await cluster.client.find(cluster.url_of(self._body))
            if found and found["metadata"]["uid"] != self._body["metadata"]["uid"]:
                raise UserError(f"{title(self._body)} has been removed, and its name is now another's")
            return await action(cluster)

        return self._session.call(checked)


def _status(written: Object) -> Status:
    succeeded, running, idle, failed = (written.get(count, 0) for count in COUNTS)
    indexes: Iterable[int] = IndexSet.parse(written.get("failedIndexes", ""))
    return Status(
        written.get("phase", "Idle"),
        succeeded,
        running,
        idle,
        failed,
        written.get("reason"),
        written.get("message"),
        tuple(indexes),
        tuple(map(Failure.model_validate, written.get("failures", ()))),
    )


def _ignore(_: object) -> None:
    pass
