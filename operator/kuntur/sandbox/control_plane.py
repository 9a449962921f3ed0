"""Starts a sandbox's programs in order, and waits until each one serves."""

import asyncio
import os
import ssl
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from pathlib import Path

import aiohttp

from kuntur.api.names import LEADER_LEASE, USUAL_NAMESPACE
from kuntur.api.reports import LEASES
from kuntur.api.schema.crds import definitions
from kuntur.api.schema.gating import ADMISSION
from kuntur.errors import UserError
from kuntur.kube.client import ApiError, Client, Object, path
from kuntur.kube.connection import connect
from kuntur.sandbox import flags
from kuntur.sandbox.credentials import (
    CONTROLLERS,
    EMULATOR,
    HOST,
    LOCAL_NODE,
    OPERATOR,
    SCHEDULER,
    Credentials,
)
from kuntur.sandbox.folder import Folder
from kuntur.sandbox.nodes import is_usable
from kuntur.sandbox.ports import reserve_port
from kuntur.sandbox.processes import Processes
from kuntur.sandbox.versions import NEWEST

API_SERVER = "kube-apiserver"
OPERATOR_NAMESPACE = USUAL_NAMESPACE
_PATIENCE = 90
_CREATES_AT_ONCE = 16


class ControlPlane:
    """A sandbox's programs. The caller must call `processes.stop_all()`, even if starting fails."""

    def __init__(self, folder: Folder, programs: Path, *, version: str = NEWEST, local: bool = False) -> None:
        """With `local`, the sandbox can also have local nodes, which really run their pods."""
        self.local = local
        self.folder = folder
        self.processes = Processes(folder)
        self.programs = programs
        self.credentials = Credentials(folder)
        self._version = version
        self._port = reserve_port()

    def client(self) -> Client:
        return Client(connect(kubeconfig=self.folder.kubeconfig()))

    def kubectl(self, *arguments: str) -> list[str]:
        """A command line that neither reads nor writes the user's ~/.kube."""
        return [
            *("/usr/bin/env", "KUBERC=off"),  # older versions of kubectl refuse the flag --kuberc
            str(self.programs / "kubectl"),
            f"--kubeconfig={self.folder.kubeconfig()}",
            f"--cache-dir={self.folder.kubectl_cache}",
            *arguments,
        ]

    async def start(self, *, crds: bool = True) -> None:
        self.credentials.issue(self._port)
        for name in flags.ETCD_SOCKETS:  # a killed etcd leaves them, and the next one could not listen
            (self.folder.etcd / name).unlink(missing_ok=True)
        self._start_program("etcd", flags.etcd())
        await self.start_api_server()
        self.start_module(EMULATOR, ["kuntur.sandbox.emulator"], user=EMULATOR)
        if self.local:
            self.start_local_kubelet()
        if crds:  # first, or the garbage collector learns of them only half a minute later
            await self._define_resources()
        self.start_controllers()
        await self.add_namespace("default")

    def start_local_kubelet(self) -> None:
        self.start_module(LOCAL_NODE, ["kuntur.sandbox.local", str(self.folder.root)], user=LOCAL_NODE)

    def start_controllers(self, *scheduler_options: str) -> None:
        self._start_program(SCHEDULER, [*flags.scheduler(self.folder), *scheduler_options])
        self._start_program(CONTROLLERS, flags.controllers(self.folder, self.credentials, volumes=self.local))

    async def start_api_server(self) -> None:
        extra = flags.local_nodes(self.credentials) if self.local else []
        self._start_program(
            API_SERVER, [*flags.api_server(self.credentials, self._port, self._version), *extra]
        )
        connection = connect(kubeconfig=self.folder.kubeconfig())
        url = f"{connection.server}/readyz"
        async with connection.session() as session:
            await self.until(API_SERVER, lambda: _answers(session, url))

    def start_operator(self, namespace: str = OPERATOR_NAMESPACE, name: str = OPERATOR, *options: str) -> int:
        """Start an operator, and return the port of its metrics."""
        port = reserve_port()
        arguments = ["kuntur", "operator", "--metrics-port", str(port), "--namespace", namespace, *options]
        self.start_module(name, arguments, user=OPERATOR)
        return port

    async def free_lease(self, namespace: str = OPERATOR_NAMESPACE) -> None:
        """Delete the Lease of a leader that is known to be dead, so that the next one need not wait."""
        async with self.client() as client:
            await client.delete(path("leases", namespace, LEADER_LEASE, group=LEASES))

    async def await_operator(self, port: int, name: str = OPERATOR) -> None:
        await self.await_health(name, f"http://{HOST}:{port}/readyz")

    async def await_health(self, name: str, url: str) -> None:
        """Wait until the named program answers at the URL."""
        tls = ssl.create_default_context(cafile=self.credentials.authority)
        async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=tls)) as session:
            await self.until(name, lambda: _answers(session, url))

    async def add_namespace(self, name: str) -> None:
        """Create a namespace, and wait for its default service account, which pods need."""
        async with self.client() as client:
            await ensure(client, path("namespaces"), {"metadata": {"name": name}})
            await self.until(CONTROLLERS, lambda: client.find(path("serviceaccounts", name, "default")))

    async def add_nodes(self, nodes: Sequence[Object]) -> None:
        """Create the nodes that do not exist yet, and wait until all of them can take pods."""
        waiting, made = iter(nodes), list[str]()

        async def create() -> None:
            for node in waiting:
                if await ensure(client, path("nodes"), node):
                    made.append(node["metadata"]["name"])

        async def all_usable() -> bool:
            # The emulator takes them in order, so asking after the last saves listing thousands many times.
            if made and not is_usable(await client.get(path("nodes", name=made[-1]))):
                return False
            listed = [node async for node in client.items(path("nodes"))]
            return {node["metadata"]["name"] for node in listed if is_usable(node)}.issuperset(made)

        async with self.client() as client:
            await asyncio.gather(*(create() for _ in range(_CREATES_AT_ONCE)))
            await self.until(LOCAL_NODE if self.local else EMULATOR, all_usable)

    async def add_admission_policy(self, name: str, policy: Object, binding: Object) -> None:
        """Create a ValidatingAdmissionPolicy and its binding from their specs, unless they exist."""
        specs = {"validatingadmissionpolicies": policy, "validatingadmissionpolicybindings": binding}
        async with self.client() as client:
            for plural, spec in specs.items():
                url = path(plural, group=f"{ADMISSION}/v1")
                await ensure(client, url, {"metadata": {"name": name}, "spec": spec})

    async def _define_resources(self) -> None:
        url = path("customresourcedefinitions", group="apiextensions.k8s.io/v1")

        async def established() -> bool:
            return all(
                any(
                    (condition["type"], condition["status"]) == ("Established", "True")
                    for condition in definition["status"]["conditions"] or []
                )
                for definition in (await client.get(url))["items"]
            )

        async with self.client() as client:
            for definition in definitions():
                if not await ensure(client, url, definition):  # kept from a run of another version, maybe
                    change = {"op": "replace", "path": "/spec", "value": definition["spec"]}
                    await client.patch(f"{url}/{definition['metadata']['name']}", [change], "json")
            await self.until(API_SERVER, established)

    def _start_program(self, name: str, arguments: list[str]) -> None:
        # No environment: the user's ETCD_* and proxy variables are meant for other servers.
        self.processes.start(name, [str(self.programs / name), *arguments], {})

    def start_module(self, name: str, arguments: list[str], *, user: str) -> None:
        environment = {
            **os.environ,
            "KUBECONFIG": str(self.folder.kubeconfig(user)),
        }
        environment.pop("KUNTUR_HISTORY", None)  # it may name the database of a real cluster
        self.processes.start(name, [sys.executable, "-m", *arguments], environment)

    def check_running(self, *names: str) -> None:
        """Raise UserError if one of the named programs has ended. With no names, check all programs."""
        for name in self.processes.dead():
            if name in names or not names:
                raise UserError(f"{name} has stopped; see {self.folder.log(name)}")

    async def until(self, name: str, ready: Callable[[], Awaitable[object]]) -> None:
        """Wait until the named program is `ready`."""
        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            with suppress(ApiError):
                if await ready():
                    return
            self.check_running("etcd", API_SERVER, name)
            await asyncio.sleep(0.05)
        raise UserError(f"{name} is not ready after {_PATIENCE} seconds; see {self.folder.log(name)}")


async def ensure(client: Client, url: str, body: Object) -> bool:
    """Create an object unless it exists, and say whether it is new."""
    try:
        await client.create(url, body)
    except ApiError as error:
        if error.reason != "AlreadyExists":
            raise
        return False
    return True


async def _answers(session: aiohttp.ClientSession, url: str) -> bool:
    with suppress(aiohttp.ClientError, TimeoutError):
        async with session.get(url, timeout=aiohttp.ClientTimeout(total=5)) as response:
            return response.ok
    return False
