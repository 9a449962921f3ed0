"""`kuntur q --totals` for a long queue. Here a queue is long from three Jobs on."""

import pytest

from kuntur.cli.queue import listing
from kuntur.client.cluster.access import Cluster
from kuntur.client.queue import totals as saved_totals
from kuntur.controller.tracking.status import url_of
from kuntur.kube.client import ApiError, Client, path
from kuntur.sandbox.control_plane import OPERATOR_NAMESPACE
from tests.cli.terminal import Terminal
from tests.cluster import eventually
from tests.controller.site import FOREVER
from tests.faults.test_staying_up import operator_with_bug
from tests.gateway.process import running_gateway
from tests.manifests import step, template, workflow

pytestmark = pytest.mark.live

SAVED = path("configmaps", OPERATOR_NAMESPACE, "kuntur-totals")


@pytest.fixture
def operator(site):
    with operator_with_bug(site, "import kuntur.controller.jobs.totals as t; t.LONG_QUEUE = 3") as process:
        yield process
    site.cluster.delete(SAVED)


@pytest.fixture
def totals(monkeypatch):
    """Returns the totals, having checked them against a list, and whether they came from the saved sums."""
    lists, summaries = [], Cluster.summaries

    def spy(cluster, plural, *selectors, **named):
        lists.append(plural)
        return summaries(cluster, plural, *selectors, **named)

    def ask(terminal, *options):
        lists.clear()
        with monkeypatch.context() as patch:
            patch.setattr(Cluster, "summaries", spy)
            patch.setattr(listing, "LONG_QUEUE", 3)
            quick = terminal("q", "--totals", "-o", "json", *options).json
        assert quick == terminal("q", "--totals", "-o", "json", *options).json
        return quick, "jobs" not in lists

    return ask


async def watch_of_a_lagging_cache(*_, **__):
    yield []


def test_the_saved_sums_are_used_only_while_they_are_right_and_only_by_those_who_may_list(
    site, operator, admin, totals, tmp_path, monkeypatch
):
    other = site.add_namespace()
    site.add_nodes(cpu=2)
    site.submit("done", count=2)
    site.await_status("done", phase="Succeeded")
    site.submit("paused", count=5, suspend=True)
    site.submit("theirs", count=100, suspend=True, namespace=other)
    long_step = step("only", job={"template": template(FOREVER), "count": 3})
    site.cluster.apply(workflow("flow", long_step, namespace=site.namespace))
    eventually(
        lambda: admin("q", "-A", "--totals").out.endswith("2 done, 2 running, 1 idle, 105 held, 0 failed\n")
    )
    eventually(lambda: site.cluster.get(SAVED))

    ours, is_saved = totals(admin)
    assert (ours["jobs"], ours["workflows"], ours["tasks"], is_saved) == (3, 1, 10, True)
    held, is_saved = totals(admin, "-A", "--phase", "held")
    assert (held["tasks"], is_saved) == (105, True)
    site.cluster.delete(url_of("jobs", other, "theirs"))
    assert totals(admin, "-A") == (ours, True)

    with running_gateway(site.cluster, tmp_path) as gateway:
        member = Terminal(gateway.member("ana", site.namespace, edits=False))
        assert totals(member) == (ours, True)

        async def refusal(route):
            async with gateway.link(member.kubeconfig) as link:
                with pytest.raises(ApiError, match="cannot list jobs") as refused:
                    await link.call("GET", route)
            return refused.value.status

        for route in ("/v1/totals", f"/v1/namespaces/{other}/totals"):
            assert site.cluster.run(refusal(route)) == 403

        site.cluster.plane.processes._find(gateway.name).suspend()
        assert totals(member) == (ours, False)
    assert totals(member) == (ours, False)

    operator.terminate()
    operator.wait(30)
    assert totals(admin) == (ours, True)
    site.submit("unseen")
    monkeypatch.setattr(saved_totals, "_TRIES", 2)
    assert totals(admin) == ({**ours, "jobs": 4}, False)

    monkeypatch.setattr(Client, "stream", watch_of_a_lagging_cache)
    assert totals(admin) == ({**ours, "jobs": 4}, False)
