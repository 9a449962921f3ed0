"""How each program of the control plane is set up."""

from kuntur.sandbox.credentials import CONTROLLERS, HOST, SCHEDULER, Credentials
from kuntur.sandbox.folder import Folder

# Sockets in the private folder, out of other users' reach. etcd wants their names to look like host:port.
ETCD_SOCKETS = ("localhost:1", "localhost:2")
_CLIENT_SOCKET, _PEER_SOCKET = (f"unix://{name}" for name in ETCD_SOCKETS)

# The node lifecycle controller is left out: it would need a heartbeat from every emulated node.
_CONTROLLERS = [
    "clusterrole-aggregation",
    "deployment",
    "garbagecollector",
    "job",
    "namespace",
    "podgc",
    "replicaset",
    "resourcequota",
    "root-ca-cert-publisher",
    "serviceaccount",
]
_VOLUME_CONTROLLERS = ["persistentvolume-binder", "pv-protection", "pvc-protection"]
# They are in beta in 1.34, and off by default. They save the sandbox a process for the webhook.
_MUTATING_POLICIES = [
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
]


def etcd() -> list[str]:
    return [
        "--name=sandbox",
        "--data-dir=data",
        "--logger=zap",
        f"--listen-client-urls={_CLIENT_SOCKET}",
        f"--advertise-client-urls={_CLIENT_SOCKET}",
        f"--listen-peer-urls={_PEER_SOCKET}",
        f"--initial-advertise-peer-urls={_PEER_SOCKET}",
        f"--initial-cluster=sandbox={_PEER_SOCKET}",
        "--enable-grpc-gateway=false",
        # As in kubeadm's etcd. It lets the API server answer an up-to-date list from its cache.
        "--experimental-watch-progress-notify-interval=5s",
        # A lone member still waits for an election before it serves.
        "--heartbeat-interval=20",
        "--election-timeout=200",
    ]


def api_server(credentials: Credentials, port: int, version: str) -> list[str]:
    return [
        f"--etcd-servers={_CLIENT_SOCKET}",
        f"--bind-address={HOST}",
        f"--advertise-address={HOST}",
        f"--secure-port={port}",
        # The usual reconciler refuses to publish a loopback address.
        "--endpoint-reconciler-type=none",
        "--service-cluster-ip-range=10.96.0.0/16",
        f"--tls-cert-file={credentials.certificate}",
        f"--tls-private-key-file={credentials.key}",
        f"--kubelet-client-certificate={credentials.kubelet_client}",
        f"--kubelet-client-key={credentials.kubelet_client}",
        f"--token-auth-file={credentials.tokens}",
        "--anonymous-auth=false",
        "--authorization-mode=Node,RBAC",
        "--service-account-issuer=https://kubernetes.default.svc",
        f"--service-account-key-file={credentials.signing_key}",
        f"--service-account-signing-key-file={credentials.signing_key}",
        *(_MUTATING_POLICIES if version.startswith("1.34.") else ()),
    ]


def local_nodes(credentials: Credentials) -> list[str]:
    """What the API server needs to fetch logs from a local node, and to attach to its containers."""
    return [
        f"--kubelet-certificate-authority={credentials.authority}",
        # A local node speaks only WebSocket, which the API server would otherwise translate to SPDY.
        "--feature-gates=TranslateStreamCloseWebsocketRequests=false",
    ]


def scheduler(folder: Folder) -> list[str]:
    return _api_client(folder, SCHEDULER)


def controllers(folder: Folder, credentials: Credentials, *, volumes: bool = False) -> list[str]:
    names = [*_CONTROLLERS, *(_VOLUME_CONTROLLERS if volumes else ())]
    return [
        *_api_client(folder, CONTROLLERS),
        f"--controllers={','.join(names)}",
        f"--root-ca-file={credentials.authority}",
    ]


def _api_client(folder: Folder, user: str) -> list[str]:
    return [
        f"--kubeconfig={folder.kubeconfig(user)}",
        "--secure-port=0",
        "--leader-elect=false",
        "--kube-api-qps=1000",
        "--kube-api-burst=2000",
    ]
