"""The ExternalJobs, history rows and metrics of other controllers' pods, in virtual time."""

import asyncio
import copy
import math
from collections import Counter

import orjson

from kuntur import clock
from kuntur.api.names import MATCHED_KEY
from kuntur.api.notations.times import format_time
from kuntur.controller.external.mirror import WRITES_A_SECOND
from kuntur.kube.client import ApiError
from tests.controller.external import gated
from tests.controller.external_scene import OWNER, Scene, Server
from tests.controller.test_external_stages import in_virtual_time
from tests.manifests import template

_REPORTS = "/externaljobs"


class Reporting(Server):
    """It also stores ExternalJobs."""

    def __init__(self):
        super().__init__()
        self.reports, self.writes, self.closed = {}, [], set()

    def _write(self, url):
        self.writes.append(math.floor(clock.monotonic()))
        if url.split("/")[5] in self.closed:
            raise ApiError(500, "a webhook is down")

    async def items(self, url):
        for each in copy.deepcopy(list(self.reports.values())):
            yield each

    async def create(self, url, body, query=None):
        if _REPORTS not in url:
            return await super().create(url, body, query)
        self._write(url)
        if (key := f"{url}/{body['metadata']['name']}") in self.reports:
            raise ApiError(409, "it already exists")
        self.reports[key] = {**body, "metadata": {**body["metadata"], "namespace": url.split("/")[5]}}
        return body

    async def patch(self, url, body, kind="merge"):
        if _REPORTS not in url:
            return await super().patch(url, body, kind)
        self._write(url)
        if url not in self.reports:
            raise ApiError(404, "not found")
        self.reports[url] |= {each["path"][1:]: each["value"] for each in body}
        return {}

    async def delete(self, url, options=None):
        if _REPORTS not in url:
            return await super().delete(url, options)
        self._write(url)
        self.reports.pop(url, None)
        return None


class Reported(Scene):
    def __init__(self, **cpus):
        super().__init__(**cpus)
        self.server, self.rows, self.last_led = Reporting(), [], 0

    async def start(self):
        await super().start()
        self.operator._external_reports.take_over()
        return self

    def report(self):
        """The first call for each operator comes before it has seen a pod."""
        if not (history := self.operator._history).kept:
            history.kept, history._add = True, self.rows.append
            self.operator._external_reports.last_led(self.last_led)
        super().report()

    def end(self, name, exit_code=0):
        (container,) = self.server.pods[name]["status"]["containerStatuses"]
        ended = {
            **container["state"]["running"],
            "exitCode": exit_code,
            "finishedAt": format_time(clock.now()),
        }
        statuses = [{"name": "main", "state": {"terminated": ended}}]
        phase = "Failed" if exit_code else "Succeeded"
        self.server.change(name, {"status": {"phase": phase, "containerStatuses": statuses}})

    def shown(self, *fields):
        return {
            each["spec"]["job"]: tuple(map(each["status"].get, fields))
            for each in self.server.reports.values()
        }

    def metric(self, name, **labels):
        return self.operator.metrics.registry.get_sample_value(name, labels)


RUN = "run.example.com/run"


@in_virtual_time
async def test_a_report_follows_its_pods_and_goes_some_minutes_after_the_last():
    scene = await Reported(farm=1).start()
    for name in "ab":
        scene.add(name)
    scene.add("odd", gated(priorty=1))
    await scene.go_on(3)
    assert scene.shown("phase", "reason", "idle", "running") == {RUN: ("Held", "InvalidSpec", 2, 1)}
    (report,) = scene.server.reports.values()
    assert [(each["pod"], each["held"]) for each in report["status"]["waiting"]] == [
        ("odd", True),
        ("b", False),
    ]
    assert report["metadata"]["ownerReferences"][0]["uid"] == OWNER["uid"]

    scene.server.remove("odd")
    for name, exit_code in (("a", 0), ("b", 3)):
        scene.run(name)
        scene.end(name, exit_code)
        await scene.go_on(3)
    assert scene.shown("phase", "succeeded", "failed") == {RUN: ("Inactive", 1, 1)}

    await scene.go_on(310)
    assert scene.shown() == {}


@in_virtual_time
async def test_many_bare_pods_are_reported_slowly_and_delay_no_other_report():
    scene = await Reported().start()
    for number in range(10 * WRITES_A_SECOND):
        scene.add(f"bare-{number}", owner=None)
    await scene.go_on(2)
    scene.add("owned")
    scene.add("elsewhere", owner=None, namespace="art")
    await scene.go_on(2)
    assert {RUN, "pod/elsewhere"} < scene.shown().keys()

    await scene.go_on(15)
    assert len(scene.shown()) == 10 * WRITES_A_SECOND + 2
    assert max(Counter(scene.server.writes).values()) == WRITES_A_SECOND


@in_virtual_time
async def test_a_report_that_cannot_be_written_is_tried_again_and_stops_no_other():
    scene = await Reported().start()
    scene.server.closed.add("art")
    scene.add("unlucky", owner=None, namespace="art")
    scene.add("lucky", owner=None)
    await scene.go_on(5)
    assert list(scene.shown()) == ["pod/lucky"]
    assert len(scene.server.writes) == 2

    scene.server.closed.clear()
    await scene.go_on(10)
    assert list(scene.shown()) == ["pod/lucky", "pod/unlucky"]


@in_virtual_time
async def test_a_new_operator_writes_only_the_reports_and_rows_that_it_has_to():
    scene = await Reported(farm=3).start()
    for name in ("early", "late", "lasting"):
        scene.add(name)
    for name in ("same", "gone"):
        scene.add(name, gated(template(cpu=9)), owner=None)
    await scene.go_on(2)
    for name in ("early", "late", "lasting"):
        scene.run(name)
    scene.end("early")
    await scene.go_on(200)
    (early,) = scene.rows
    assert (early.job, early.item, early.outcome, early.machine) == (RUN, "early", "Succeeded", "farm")

    scene.last_led = clock.now()
    scene.end("late", 3)
    terms = orjson.loads(scene.server.pods["late"]["metadata"]["annotations"][MATCHED_KEY]) | {"at": 1e30}
    scene.server.change("late", {"metadata": {"annotations": {MATCHED_KEY: orjson.dumps(terms).decode()}}})
    scene.server.remove("gone")
    scene.server.writes.clear()
    await scene.start()
    await scene.go_on(5)

    assert scene.shown("running", "succeeded", "failed") == {RUN: (1, 1, 1), "pod/same": (0, 0, 0)}
    assert len(scene.server.writes) == 2
    _, late = scene.rows
    assert (late.pod_uid, late.outcome, late.exit_code, late.submitter) == ("uid-late", "Failed", 3, "lab")
    assert (late.job_uid, late.ended_at - late.started_at) == (early.job_uid, 200)
    assert late.matched_at <= clock.now()  # an edited time would not fit in the database


@in_virtual_time
async def test_a_pod_whose_whole_run_the_watch_has_missed_is_still_recorded():
    scene = await Reported(farm=1).start()
    scene.add("brief")
    scene.report()
    await asyncio.sleep(0.1)
    scene.cycle()
    await asyncio.sleep(0.1)
    scene.run("brief")
    scene.end("brief")
    del scene.server.changes[:-1]
    await scene.go_on(3)

    assert [(row.item, row.outcome) for row in scene.rows] == [("brief", "Succeeded")]
    assert scene.shown("succeeded") == {RUN: (1,)}


@in_virtual_time
async def test_waits_and_evictions_are_in_the_metrics():
    scene = await Reported(farm=1).start()
    scene.add("a")
    await scene.go_on()
    scene.run("a")
    await scene.go_on(60)
    scene.server.remove("a")
    await scene.go_on()

    assert scene.metric("kuntur_task_wait_seconds_count") == 1
    assert scene.metric("kuntur_evictions_total", reason="Deleted") == 1
    assert 59 < scene.metric("kuntur_evicted_amount_seconds_total", resource="cpu") < 62
    assert [row.outcome for row in scene.rows] == ["Evicted"]
