import asyncio
from pathlib import Path

import pytest
import yaml

from kuntur.errors import UserError
from kuntur.kube.connection import connect

LOCAL = "https://127.0.0.1:6443"
REMOTE = "https://cluster.invalid"
PROXY = "http://proxy.invalid:3128"


def kubeconfig(cluster: dict[str, str] | None = None, **changes: object) -> str:
    return yaml.safe_dump(
        {
            "clusters": [{"name": "c", "cluster": {"server": LOCAL} if cluster is None else cluster}],
            "users": [{"name": "u", "user": {"token": "sesame"}}],
            "contexts": [
                {"name": "plain", "context": {"cluster": "c", "user": "u"}},
                {"name": "lab", "context": {"cluster": "c", "user": "u", "namespace": "physics"}},
            ],
            "current-context": "plain",
            **changes,
        }
    )


@pytest.fixture
def file(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> Path:
    for variable in ("https_proxy", "all_proxy", "no_proxy"):
        monkeypatch.delenv(variable, raising=False)
        monkeypatch.delenv(variable.upper(), raising=False)
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    return tmp_path / "config"


def test_the_current_context_gives_server_token_and_namespace(file: Path) -> None:
    file.write_text(kubeconfig())
    connection = connect()
    assert (connection.server, connection.namespace) == (LOCAL, "default")
    assert asyncio.run(connection.credentials.current()).authorization == "Bearer sesame"
    assert connection.tls(b"").check_hostname


def test_the_home_folder_is_found_without_home_as_on_windows(
    file: Path, monkeypatch: pytest.MonkeyPatch
) -> None:
    (file.parent / ".kube").mkdir()
    (file.parent / ".kube/config").write_text(kubeconfig())
    monkeypatch.delenv("KUBECONFIG")
    monkeypatch.delenv("HOME", raising=False)
    monkeypatch.setenv("USERPROFILE", str(file.parent))
    assert connect().server == LOCAL


def test_another_context_can_be_chosen(file: Path) -> None:
    file.write_text(kubeconfig())
    assert connect(context="lab").namespace == "physics"


def test_a_chosen_context_needs_no_current_one(file: Path) -> None:
    file.write_text(kubeconfig(**{"current-context": ""}))
    assert connect(context="lab").namespace == "physics"


def test_kubeconfig_may_list_several_files(file: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    file.write_text(kubeconfig())
    monkeypatch.setenv("KUBECONFIG", f"{file}.absent:{file}")
    assert connect().server == LOCAL


@pytest.mark.parametrize(
    "text",
    [
        pytest.param(None, id="no file"),
        pytest.param("", id="empty"),
        pytest.param("{[", id="not YAML"),
        pytest.param("just words", id="not a mapping"),
        pytest.param("- a\n- list", id="a list"),
        pytest.param(kubeconfig(**{"current-context": "gone"}), id="unknown context"),
        pytest.param(kubeconfig(clusters=[]), id="unknown cluster"),
        pytest.param(kubeconfig(contexts=[{"context": {}}]), id="nameless context"),
        pytest.param(kubeconfig(users=[]), id="unknown user"),
        pytest.param(kubeconfig(users=[{"name": "u", "user": {"token": 5}}]), id="a number as token"),
        pytest.param(kubeconfig(users=[{"name": "u", "user": {"tokenFile": "absent"}}]), id="no token file"),
        pytest.param(kubeconfig(users=[{"name": "u", "user": {"token": "a\nb"}}]), id="two lines as token"),
        pytest.param(kubeconfig(users=["u"]), id="a name as user"),
        pytest.param(kubeconfig({"server": "https://a:port"}), id="junk port"),
        pytest.param(kubeconfig({"server": LOCAL, "proxy-url": "socks5://a.invalid"}), id="SOCKS"),
        pytest.param(kubeconfig({}), id="no server"),
        pytest.param(kubeconfig({"server": LOCAL, "certificate-authority": "absent"}), id="no authority"),
        pytest.param(kubeconfig({"server": LOCAL, "certificate-authority-data": "anVuaw=="}), id="junk CA"),
    ],
)
def test_a_bad_kubeconfig_is_one_line_that_names_it(file: Path, text: str | None) -> None:
    if text is not None:
        file.write_text(text)
    with pytest.raises(UserError) as raised:
        connect()
    assert str(raised.value).startswith(f"cannot use {file}: ")
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    ("cluster", "no_proxy", "expected"),
    [
        ({"server": REMOTE}, "", PROXY),
        ({"server": REMOTE}, ".invalid", None),
        ({"server": REMOTE}, "other.invalid, INVALID", None),
        ({"server": REMOTE}, "*", None),
        ({"server": REMOTE}, "cluster.invalid:443", None),
        ({"server": REMOTE}, "cluster.invalid:8443,uster.invalid,.cluster.invalid", PROXY),
        ({"server": "https://192.0.2.7:6443"}, "192.0.2.0/24", None),
        ({"server": "https://192.0.2.7:6443"}, "192.0.2.7:6443", None),
        ({"server": "https://192.0.2.7:6443"}, "192.0.2.8,198.51.100.0/24", PROXY),
        ({"server": "https://[::1]:6443"}, "", None),
        ({"server": LOCAL}, "", None),
        ({"server": LOCAL, "proxy-url": "http://own.invalid"}, "", "http://own.invalid"),
    ],
)
def test_proxies_are_chosen_as_kubectl_does(
    file: Path, monkeypatch: pytest.MonkeyPatch, cluster: dict[str, str], no_proxy: str, expected: str | None
) -> None:
    monkeypatch.setenv("HTTPS_PROXY", PROXY)
    monkeypatch.setenv("NO_PROXY", no_proxy)
    file.write_text(kubeconfig(cluster))
    assert connect().proxy == expected
