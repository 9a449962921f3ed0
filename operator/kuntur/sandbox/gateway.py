"""The gateway of a sandbox, with the rules that the chart would install for it."""

from kuntur.api.names import GROUP
from kuntur.api.schema.tickets import policy_spec
from kuntur.kube.client import Object, path
from kuntur.kube.gateway import Link
from kuntur.sandbox.control_plane import OPERATOR_NAMESPACE, ControlPlane, ensure
from kuntur.sandbox.credentials import HOST, OPERATOR

GATEWAY = "kuntur-gateway"
_RBAC = "rbac.authorization.k8s.io"
_NAME = "kuntur-sandbox-tickets"


def url_at(port: int) -> str:
    return f"http://{HOST}:{port}"


async def start_gateway(plane: ControlPlane, port: int, *options: str, name: str = GATEWAY) -> None:
    """Start a gateway, and wait until it serves users. The options must include --spool."""
    arguments = ["kuntur", "gateway", f"--listen={HOST}:{port}", f"--namespace={OPERATOR_NAMESPACE}"]
    plane.start_module(name, [*arguments, *options], user=OPERATOR)
    await plane.add_admission_policy(
        _NAME, policy_spec(), {"policyName": _NAME, "validationActions": ["Deny"]}
    )
    async with plane.client() as client:
        for url, body in _rights().items():
            await ensure(client, url, {"metadata": {"name": _NAME}, **body})

        async def serves() -> bool:
            if not (link := await Link.for_user(client)):
                return False
            async with link:
                return link.url == url_at(port) and bool(await link.call("GET", "/v1/whoami"))

        await plane.until(name, serves)


def _rights() -> dict[str, Object]:
    return {
        path("clusterroles", group=f"{_RBAC}/v1"): {
            "rules": [
                {"apiGroups": [GROUP], "resources": ["tickets"], "verbs": ["create"]},
                {"apiGroups": [GROUP], "resources": ["gatewayaddresses"], "verbs": ["get"]},
            ]
        },
        path("clusterrolebindings", group=f"{_RBAC}/v1"): {
            "roleRef": {"apiGroup": _RBAC, "kind": "ClusterRole", "name": _NAME},
            "subjects": [{"apiGroup": _RBAC, "kind": "Group", "name": "system:authenticated"}],
        },
    }
