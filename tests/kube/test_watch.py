import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import pytest

from kuntur.kube.client import Client, Object, path
from kuntur.kube.watch import Watch
from tests.cluster import Cluster, eventually

pytestmark = pytest.mark.live


class Witness:
    """A watch of the Secrets in a fresh namespace, and all that it has reported."""

    def __init__(self, cluster: Cluster) -> None:
        self.url = path("secrets", cluster.namespace("watch"))
        self.changed: list[str] = []
        self.gone: list[str] = []
        self.client: Client = cluster.plane.client()
        self.watch = Watch(self.client, self.url, changed=self._note, gone=self.gone.append)
        self._cluster = cluster

    def make(self, name: str) -> str:
        return self._cluster.create(self.url, {"metadata": {"name": name}})["metadata"]["uid"]

    @asynccontextmanager
    async def watching(self) -> AsyncIterator[None]:
        async with self.client:
            task = asyncio.create_task(self.watch.run())
            await asyncio.wait_for(self.watch.listed.wait(), 30)
            yield
            task.cancel()
            await asyncio.wait([task])

    def _note(self, secret: Object) -> None:
        if secret["metadata"]["name"] == "bad":
            raise ValueError("a handler's bug")
        self.changed.append(secret["metadata"]["name"])


async def until(check: Callable[[], object]) -> None:
    await asyncio.to_thread(eventually, check)


def test_it_lists_then_follows_and_outlives_a_failing_handler(cluster: Cluster) -> None:
    witness = Witness(cluster)
    old = witness.make("old")

    async def story() -> None:
        async with witness.watching():
            assert witness.changed == ["old"]
            witness.make("bad")
            witness.make("new")
            cluster.delete(f"{witness.url}/old")
            await until(lambda: witness.gone)

    asyncio.run(story())
    assert (witness.changed, witness.gone) == (["old", "new", "old"], [old])


def test_an_expected_object_that_is_never_seen_is_reported_gone(cluster: Cluster) -> None:
    witness = Witness(cluster)
    uid = witness.make("brief")
    witness.watch.expect(uid)
    cluster.delete(f"{witness.url}/brief")

    async def story() -> None:
        async with witness.watching():
            assert (witness.changed, witness.gone) == ([], [uid])

    asyncio.run(story())


def test_a_deletion_is_reported_though_the_watch_was_down(cluster: Cluster) -> None:
    witness = Witness(cluster)
    missed = witness.make("missed")
    witness.make("kept")

    async def story() -> None:
        async with witness.watching():
            pass
        cluster.delete(f"{witness.url}/missed")
        cluster.restart_api_server()  # a new server has no history from which to replay the deletion
        async with witness.watching():
            await until(lambda: witness.gone)
            witness.make("later")
            await until(lambda: "later" in witness.changed)

    asyncio.run(story())
    assert (witness.changed, witness.gone) == (["kept", "missed", "kept", "later"], [missed])
