"""The life of one pod on a local node: its volumes, its init containers in order, and then the others."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

from kuntur.api.files import is_sidecar
from kuntur.backoff import backoff
from kuntur.kube.client import ApiError, Client, Object
from kuntur.sandbox.credentials import HOST
from kuntur.sandbox.emulator import reports
from kuntur.sandbox.emulator.obstacles import environment_failure, mount_failure
from kuntur.sandbox.folder import Folder, remove_tree
from kuntur.sandbox.local.container import Container
from kuntur.sandbox.local.gangs import Loopback
from kuntur.sandbox.local.launch import prepare_launch
from kuntur.sandbox.local.references import References
from kuntur.sandbox.local.volumes import Volumes

log = logging.getLogger(__name__)

_RETRY_SECONDS = 1.0
_LEAST_GRACE = 2
"""A real kubelet gives a container this many seconds to end, even if the pod's grace period is shorter."""
_busy: set[asyncio.Task[None]] = set()
"""Keeps each run's task alive, also after its pod has gone."""


class Run:
    def __init__(
        self,
        client: Client,
        pod: Object,
        node: Object,
        folder: Folder,
        *,
        loopback: Loopback | None,
        changed: Callable[[], None],
        warn: Callable[[str], Awaitable[None]],
    ) -> None:
        self._client, self._pod, self._spec = client, pod, pod["spec"]
        self._loopback = loopback
        self._notify, self._warn = changed, warn
        self._folder = folder.pods / pod["metadata"]["uid"]
        self._references = References(client, pod, node)
        self._volumes = Volumes(self._references, self._folder / "volumes", folder.claims)
        self.containers = {
            spec["name"]: Container(spec, self._folder / "containers" / spec["name"], self._changed)
            for key in reports.CONTAINER_LISTS
            for spec in self._spec.get(key, [])
        }
        self._main = [self.containers[spec["name"]] for spec in self._spec["containers"]]
        self._init = [each for each in self.containers.values() if each not in self._main]
        self._sidecars = [each for each in self._init if is_sidecar(each.spec)]
        self.version = self.reported = 0
        """The number of changes so far, and how many of them the pod's status shows."""
        self.is_over = False
        self._failure: Object = {}
        self._began = asyncio.get_running_loop().time()
        self._deadline: int | None = None
        self._stopping, self._discarded = asyncio.Event(), asyncio.Event()
        task = asyncio.create_task(self._live())
        _busy.add(task)
        task.add_done_callback(_busy.discard)

    def stop(self, grace: float) -> None:
        """Send SIGTERM, and SIGKILL after `grace` seconds. Sidecars get SIGTERM after the others end."""
        self._stopping.set()
        for container in self.containers.values():
            container.kill_after(max(grace, _LEAST_GRACE))
            if container not in self._sidecars:
                container.terminate()

    def follow_deadline(self, spec: Object) -> None:
        """A running pod can be given an `activeDeadlineSeconds`, or a shorter one."""
        if (seconds := spec.get("activeDeadlineSeconds")) and seconds != self._deadline:
            self._deadline = seconds
            asyncio.get_running_loop().call_at(self._began + seconds, self._exceed_deadline)

    def discard(self) -> None:
        """Stop the run, and delete its files."""
        self.stop(0)
        self._discarded.set()

    def status(self, pod: Object, now: float) -> Object:
        if self.is_over:
            succeeded = not self._failure and all(each.exit_code == 0 for each in self._main)
            phase = "Succeeded" if succeeded else "Failed"
        else:
            phase = "Running" if all(each.starts for each in self._main) else "Pending"
        states = {name: each.state for name, each in self.containers.items() if each.state}
        status = reports.observed(pod, phase, states, now)
        for key in reports.CONTAINER_LISTS.values():
            for each in status.get(key, []):
                each["restartCount"] = max(self.containers[each["name"]].starts - 1, 0)
        return status | {"hostIP": HOST, "podIP": HOST, "podIPs": [{"ip": HOST}]} | self._failure

    def _changed(self) -> None:
        self.version += 1
        self._notify()

    async def _live(self) -> None:
        self.follow_deadline(self._spec)
        try:
            await self._mount()
            async with asyncio.TaskGroup() as group:
                renewal = group.create_task(self._volumes.renew_tokens())
                await self._run_containers(group)
                self.stop(self._spec["terminationGracePeriodSeconds"])
                for sidecar in self._sidecars:
                    sidecar.terminate()
                renewal.cancel()
        except Exception as error:  # one odd pod must not stop the node, nor stay pending for ever
            log.exception("cannot run the pod %s", self._pod["metadata"]["name"])
            cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            self._failure = {"reason": "StartError", "message": f"the local node cannot run it: {cause}"}
        self.is_over = True
        self._changed()
        await asyncio.to_thread(remove_tree, self._folder / "volumes")
        await self._discarded.wait()
        await asyncio.to_thread(remove_tree, self._folder)

    def _exceed_deadline(self) -> None:
        if not self._stopping.is_set():
            self._failure = {key: reports.OVERDUE[key] for key in ("reason", "message")}
            self.stop(self._spec["terminationGracePeriodSeconds"])

    async def _mount(self) -> None:
        while not self._stopping.is_set():
            try:
                if not (failure := await mount_failure(self._client, self._pod)):
                    return await self._volumes.fill()
                await self._warn(failure)
            except ApiError as error:
                log.warning("cannot mount the volumes of %s: %s", self._pod["metadata"]["name"], error)
            if not self.version:
                self._changed()
            await self._pause(_RETRY_SECONDS)
        return None

    async def _run_containers(self, group: asyncio.TaskGroup) -> None:
        policy = self._spec["restartPolicy"]
        for container in self._init:
            if container in self._sidecars:
                await self._start(container)
                group.create_task(self._see_through(container, "Always"))
                continue
            await self._start(container)
            await self._see_through(container, "Never" if policy == "Never" else "OnFailure")
            if container.exit_code != 0:
                return

        async def run(container: Container) -> None:
            await self._start(container)
            await self._see_through(container, policy)

        await asyncio.wait([group.create_task(run(each)) for each in self._main])

    async def _start(self, container: Container) -> None:
        """Start a container as soon as what it refers to exists, unless the pod is stopped first."""
        while not self._stopping.is_set():
            try:
                if obstacle := await environment_failure(self._client, self._pod, container.spec):
                    container.wait_for(obstacle)
                else:
                    launch = await prepare_launch(container, self._references, self._volumes, self._loopback)
                    if not self._stopping.is_set():
                        container.start(launch)
                    return
            except ApiError as error:
                log.warning("cannot start %s: %s", self._pod["metadata"]["name"], error)
            await self._pause(_RETRY_SECONDS)

    async def _see_through(self, container: Container, policy: str) -> None:
        """Wait for a container to end, and restart it for as long as the policy asks."""
        while container.starts:
            began = time.monotonic()
            await container.finish()
            if policy == "Never" or (policy == "OnFailure" and container.exit_code == 0):
                return
            delay = backoff(container.starts - 1, first=1, longest=300)
            await self._pause(delay - (time.monotonic() - began))
            if self._stopping.is_set():
                return
            await self._start(container)

    async def _pause(self, seconds: float) -> None:
        try:
            await asyncio.wait_for(self._stopping.wait(), seconds)
        except TimeoutError:
            return
