"""What kopf does not report. Here the test plays a kopf whose watch is down."""

import asyncio
import time

import pytest

from kuntur.controller.kopf_handlers import Handlers
from kuntur.controller.loop import Operator
from kuntur.controller.runtime.context import Runtime
from kuntur.controller.tracking import resync as resync_module
from kuntur.controller.tracking.resync import Resync
from kuntur.controller.tracking.status import url_of
from kuntur.kube.client import ApiError
from kuntur.kube.lease import Lease
from tests.manifests import machine

pytestmark = pytest.mark.live


def runtime(client, patience):
    return Runtime(client, "default", patience, Lease(client, "default"))


class Follower:
    def __init__(self):
        self.known = {}
        self.forgot = asyncio.Event()

    def observe(self, body):
        self.known[body["metadata"]["uid"]] = body["spec"]

    def forget(self, uid):
        del self.known[uid]
        self.forgot.set()


@pytest.fixture
def machines(cluster):
    """A Machine that has been deleted, and one that has been edited since, both as they were created."""
    deleted, edited = (cluster.create(url_of("machines"), machine(name)) for name in ("deleted", "edited"))
    cluster.delete(url_of("machines", name="deleted"))
    cluster.patch(url_of("machines", name="edited"), {"spec": {"drain": True}})
    yield deleted, edited
    cluster.delete(url_of("machines", name="edited"))


async def failing_cache(*_):
    raise ApiError(504, "too large resource version")
    yield


@pytest.mark.parametrize("source", ["pages", "the cache", "a cache that fails"])
def test_a_list_makes_up_for_what_the_watch_has_missed(cluster, machines, source, monkeypatch, caplog):
    deleted, edited = machines
    caplog.set_level("INFO")
    monkeypatch.setattr(resync_module, "_LONG_LIST", 5000 if source == "pages" else 1)
    if source == "a cache that fails":
        monkeypatch.setattr(resync_module, "cached_pages", failing_cache)

    async def story():
        async with cluster.plane.client() as client, asyncio.timeout(30):
            follower = Follower()
            resync = Resync(runtime(client, patience=3), "machines", follower)
            resync.note("ADDED", deleted)
            assert int(await resync.relist()) > int(edited["metadata"]["resourceVersion"])
            assert resync.listed.is_set()
            resync.note("ADDED", edited)  # by now this is old news
            return list(follower.known.values())

    assert asyncio.run(story()) == [{"drain": True}]
    assert ("is listed in pages" in caplog.text) == (source == "a cache that fails")


def test_an_object_that_is_read_after_its_deletion_was_seen_is_forgotten_again(cluster, machines):
    async def story():
        async with cluster.plane.client() as client, asyncio.timeout(30):
            follower = Follower()
            resync = Resync(runtime(client, patience=3), "machines", follower)
            await resync.relist()
            resync.note("MODIFIED", machines[0])
            running = asyncio.create_task(resync.run())
            await follower.forgot.wait()
            running.cancel()
            return list(follower.known.values())

    assert asyncio.run(story()) == [{"drain": True}]


def test_kopf_lets_the_server_end_a_quiet_watch_because_only_that_is_a_sign_of_life(cluster):
    watching = Handlers(Operator(runtime(cluster.plane.client(), patience=600))).settings.watching
    assert min(watching.inactivity_timeout, watching.client_timeout) > watching.server_timeout


def test_a_loop_that_has_stopped_cycling_is_named_as_stuck(cluster):
    operator = Operator(runtime(cluster.plane.client(), patience=100))
    operator.runtime.loaded.set()
    assert operator.stuck_parts() == []

    operator.looped_at = time.monotonic() - 200

    (line,) = operator.stuck_parts()
    assert line.startswith("the negotiation loop has been stuck for 20")
