"""`up` and `down`: a sandbox that outlives the command that starts it."""

from collections.abc import Callable, Sequence
from pathlib import Path

from kuntur.api.names import API_VERSION, POLICY_NAME
from kuntur.api.schema import named_users
from kuntur.errors import UserError
from kuntur.kube.client import ApiError, Object, path
from kuntur.sandbox.control_plane import API_SERVER, OPERATOR_NAMESPACE, ControlPlane
from kuntur.sandbox.credentials import HOST, LOCAL_NODE, OPERATOR
from kuntur.sandbox.folder import Folder
from kuntur.sandbox.gateway import GATEWAY, start_gateway, url_at
from kuntur.sandbox.gating import WEBHOOK, start_gating
from kuntur.sandbox.nodes import is_local
from kuntur.sandbox.ports import reserve_port
from kuntur.sandbox.processes import KEEPER, Processes
from kuntur.sandbox.programs import install
from kuntur.sandbox.versions import NEWEST, parse_version

Say = Callable[[str], None]
LOCAL_IMAGE = "local"
"""Every container must name an image, though a local node ignores it."""
_NAMED_USERS = "kuntur-named-users"
_KEPT = (LOCAL_NODE, OPERATOR, GATEWAY, WEBHOOK)


async def up(
    folder: Folder, nodes: Sequence[Object], *, version: str | None, operator: bool, say: Say
) -> Path:
    """Start the sandbox unless it is already up, and return the folder that holds kubectl."""
    with folder.claimed():
        version = _version_to_run(folder, version)
        programs = await install(say, version)
        plane = ControlPlane(
            folder, programs, version=version, local=folder.is_local() or any(map(is_local, nodes))
        )
        dead = plane.processes.dead()
        if folder.started.exists() and set(dead) <= set(_KEPT if folder.is_local() else ()):
            if plane.local and not folder.is_local():
                raise UserError("the sandbox is already up without --local; take it down first")
            if dead:
                say(f"Found stopped, and about to be restarted: {', '.join(dead)}.")
            say("The sandbox is already up, and stays as it is. To change it, take it down first.")
            return programs
        if dead:
            say(f"Found stopped: {', '.join(dead)}. The sandbox starts again, with the objects that it had.")
        plane.processes.stop_all()
        folder.version.write_text(version)
        try:
            await bring_up(plane, nodes, operator=operator, say=say)
            if plane.local:
                folder.claims.mkdir(parents=True, exist_ok=True)
                plane.start_module(KEEPER, ["kuntur.sandbox.keeper", str(folder.root), *_KEPT], user=OPERATOR)
            folder.started.touch()
            say(f"The sandbox is up. Its logs are in {folder.logs}")
        except BaseException:
            plane.processes.stop_all()
            say(f"The sandbox did not come up, and was stopped. Its logs are in {folder.logs}")
            raise
        return programs


def _version_to_run(folder: Folder, asked: str | None) -> str:
    """Choose the version of Kubernetes.

    An existing sandbox keeps its version, since one API server may not be able to read what another has
    stored.
    """
    if not any(folder.etcd.iterdir()):
        return asked or NEWEST
    kept = parse_version(folder.version.read_text()) if folder.version.exists() else NEWEST
    if asked not in (None, kept):
        raise UserError(f"this sandbox has Kubernetes {kept}; to change that, take it down first")
    return kept


async def bring_up(plane: ControlPlane, nodes: Sequence[Object], *, operator: bool, say: Say) -> None:
    try:
        say(f"Starting etcd, kube-apiserver, kube-scheduler and kube-controller-manager on {HOST}")
        await plane.start()
        # Of the chart's policies, only this one catches a user's mistake. The others guard rights.
        await plane.add_admission_policy(
            _NAMED_USERS, named_users.policy_spec(OPERATOR), named_users.binding_spec(_NAMED_USERS)
        )
        await start_gating(plane)
        # Local nodes come first, so that the emulated ones are tainted before they take pods.
        if local := [node for node in nodes if is_local(node)]:
            say(f"Adding local nodes: {len(local)}")
            await plane.add_nodes(local)
        if (emulated := [node for node in nodes if not is_local(node)]) or not plane.local:
            say(f"Adding emulated nodes: {len(emulated)}")
            await plane.add_nodes(emulated)
        await _start_kuntur(plane, operator=operator, say=say)
        plane.check_running()
    except ApiError as error:
        raise UserError(f"{API_SERVER} failed: {error}; see {plane.folder.log(API_SERVER)}") from error


async def _start_kuntur(plane: ControlPlane, *, operator: bool, say: Say) -> None:
    history, gateway_port = f"--history={plane.folder.history_url}", reserve_port()
    transfers = [f"--gateway-url={url_at(gateway_port)}", f"--transfer-image={LOCAL_IMAGE}"]
    if operator or plane.local:
        await plane.add_namespace(OPERATOR_NAMESPACE)
    if operator:
        await plane.free_lease()
        port = plane.start_operator(
            OPERATOR_NAMESPACE, OPERATOR, history, *(transfers if plane.local else ())
        )
        say(f"Starting the operator, with metrics at http://{HOST}:{port}/metrics")
    if plane.local:
        say(f"Starting the gateway at {url_at(gateway_port)}")
        await set_default_image(plane)
        await start_gateway(plane, gateway_port, f"--spool={plane.folder.spool}", history)
    if operator:
        await plane.await_operator(port)


async def set_default_image(plane: ControlPlane) -> None:
    """Let `kuntur run` do without `--image`, unless the Policy already names an image."""
    url, change = path("policies", group=API_VERSION), {"spec": {"defaultImage": LOCAL_IMAGE}}
    async with plane.client() as client:
        if not (policy := await client.find(f"{url}/{POLICY_NAME}")):
            head = {"apiVersion": API_VERSION, "kind": "Policy", "metadata": {"name": POLICY_NAME}}
            await client.create(url, head | change)
        elif "defaultImage" not in policy.get("spec", {}):
            await client.patch(f"{url}/{POLICY_NAME}", change)


def down(folder: Folder, *, say: Say) -> None:
    if not folder.is_sandbox():
        say(f"There is no sandbox in {folder.root}")
        return
    with folder.claimed():
        Processes(folder).stop_all()
        folder.remove()
    say("The sandbox is down, and its data is deleted.")
