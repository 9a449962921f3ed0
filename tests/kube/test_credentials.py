"""When a credential is renewed, and where it is never sent."""

import asyncio
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import aiohttp
import pytest

from kuntur.api.notations.times import format_time
from kuntur.controller.kopf_session import session_for_kopf
from kuntur.kube.client import ApiError, Client
from kuntur.kube.connection import connect
from tests.cli.terminal import Terminal
from tests.kube.reception import AUTHORITY, certified, kubeconfig, oidc, plugin, reception

COUNTING = "open('runs', 'a').write('.'); runs = os.path.getsize('runs')\n"


def connection(server, user):
    Path("config").write_text(kubeconfig(server.url, user))
    return connect(kubeconfig=Path("config"))


def get(connected, times=1):
    async def run():
        async with Client(connected) as client:
            await asyncio.gather(*(client.get("/pods") for _ in range(times)))

    asyncio.run(run())


def tokens(server):
    return [call.authorization.removeprefix("Bearer ") for call in server.calls]


def move_clock(monkeypatch, seconds):
    real = time.time
    monkeypatch.setattr(time, "time", lambda: real() + seconds)


def test_a_failing_plugin_is_named_and_nothing_is_sent(server):
    connection(server, plugin("sys.exit(3)"))
    assert "of the user 'main' failed with exit code 3" in Terminal("config")("q", code=1).err
    connection(server, plugin("", command="no-such-plugin", installHint="Ask\nthe \x1b help desk."))
    assert "Ask the help desk." in Terminal("config")("q", code=1).err
    assert server.calls == []


@pytest.mark.parametrize("seconds", [60, -60], ids=["near its end", "our clock is fast"])
def test_a_plugin_runs_once_for_many_requests(server, seconds):
    ends = format_time(time.time() + seconds)
    connected = connection(
        server, plugin(f"{COUNTING}status = dict(token=str(runs), expirationTimestamp={ends!r})")
    )
    assert not Path("runs").exists()
    get(connected, 5)
    get(connected, 5)
    assert tokens(server) == ["1"] * 10


def test_a_plugin_runs_again_once_its_token_has_expired(server, monkeypatch):
    ends = format_time(time.time() + 600)
    connected = connection(
        server, plugin(f"{COUNTING}status = dict(token=str(runs), expirationTimestamp={ends!r})")
    )
    get(connected)
    move_clock(monkeypatch, 601)
    get(connected)
    assert tokens(server) == ["1", "2"]


def test_a_401_runs_the_plugin_again_and_the_request_is_repeated_whole(server):
    connected = connection(server, plugin(f"{COUNTING}status = dict(token=str(runs))"))
    server.refuses = lambda call: call.authorization == "Bearer 1"

    async def write():
        async with Client(connected) as client:
            await asyncio.gather(*(client.create("/pods", {"a": 1}) for _ in range(3)))

    asyncio.run(write())
    assert sorted(tokens(server)) == ["1"] * 3 + ["2"] * 3
    assert server.bodies == [b'{"a":1}'] * 6


def test_a_server_that_refuses_every_token_does_not_run_the_plugin_for_every_request(server, monkeypatch):
    monkeypatch.setattr("kuntur.kube.credentials._PAUSE_SECONDS", 3600)
    connected = connection(server, plugin(f"{COUNTING}status = dict(token=str(runs))"))
    server.refuses = lambda call: True
    for _ in range(3):
        with pytest.raises(ApiError, match="Unauthorized"):
            get(connected)
    assert tokens(server) == ["1", "2", "2", "2"]


def test_a_plugins_new_certificate_is_presented_at_once(server):
    for number in (1, 2):
        AUTHORITY.issue_cert(f"user-{number}").private_key_and_cert_chain_pem.write_to_path(f"{number}.pem")
    script = "pem = open(f'{runs}.pem').read(); status = dict(clientCertificateData=pem, clientKeyData=pem)"
    server.refuses = lambda call: call.certificate == "user-1"
    get(connection(server, plugin(COUNTING + script)))
    assert [call.certificate for call in server.calls] == ["user-1", "user-2"]


def test_a_slow_plugin_neither_blocks_the_loop_nor_uses_up_the_requests_time(server, monkeypatch):
    """The plug-in waits for a token that a task of the same loop gives it after the request's time."""
    monkeypatch.setattr("kuntur.kube.client.REQUEST_TIMEOUT", 1)
    os.mkfifo("typed")
    connected = connection(server, plugin("status = dict(token=open('typed').read())"))

    async def story():
        async with Client(connected) as client:
            request = asyncio.create_task(client.get("/pods"))
            assert (await asyncio.wait([request], timeout=1.5))[1]
            await asyncio.to_thread(Path("typed").write_text, "late")
            await request

    asyncio.run(story())
    assert tokens(server) == ["late"]


def test_a_token_file_is_read_again_after_a_minute_and_after_a_401(server, monkeypatch):
    Path("token").write_text("first")
    connected = connection(server, {"tokenFile": "token"})
    get(connected)
    Path("token").write_text("second")
    move_clock(monkeypatch, 61)
    get(connected)
    Path("token").write_text("third")
    server.refuses = lambda call: call.authorization == "Bearer second"
    get(connected)
    assert tokens(server) == ["first", "second", "second", "third"]


def test_commands_that_run_at_once_spend_one_refresh_token(server):
    connection(server, oidc(server.url))
    connections = [connect(kubeconfig=Path("config")) for _ in range(4)]
    with ThreadPoolExecutor(4) as threads:
        list(threads.map(get, connections))
    assert (server.refreshes, len(server.calls)) == (1, 4)
    assert "refresh-1" in Path("config").read_text()
    assert not Path("config.lock").exists()


def test_a_refresh_token_is_not_spent_if_the_next_could_not_be_saved(server):
    connected = connection(server, oidc(server.url))
    Path("config.lock").touch()
    with pytest.raises(ApiError, match=r"cannot be saved: .*config\.lock"):
        get(connected)
    assert (server.refreshes, server.calls) == (0, [])


def test_a_refused_refresh_token_asks_for_a_new_login_and_changes_nothing(server):
    connected, server.refreshes = connection(server, oidc(server.url)), 5
    before = Path("config").read_text()
    with pytest.raises(ApiError, match="it answered 400; sign in again"):
        get(connected)
    assert (Path("config").read_text(), server.calls) == (before, [])


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_redirect_to_another_origin_is_not_followed(server, scheme):
    connected = connection(server, {"token": "secret", **certified("ann")})

    async def as_kopf():
        async with session_for_kopf(connected, ()) as session:
            await session.get(f"{server.url}/pods")

    with reception(scheme) as other:
        server.redirects["/pods"] = f"{other.url}/pods"
        with pytest.raises(ApiError, match=f"redirects to {other.url}"):
            get(connected)
        with pytest.raises(aiohttp.ClientConnectionError, match="redirects to"):
            asyncio.run(as_kopf())
    assert other.calls == []


def test_a_redirect_within_the_server_is_followed(server):
    server.redirects["/pods"] = "/moved/pods"
    get(connection(server, {"token": "secret"}))
    assert server.calls[-1][:2] == ("/moved/pods", "Bearer secret")
