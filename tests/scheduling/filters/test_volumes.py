"""A task starts only where its claims can be mounted, and costs others nothing while they cannot."""

import random
from collections import Counter

import pytest

from kuntur.errors import UserError
from tests.manifests import job, nodes, policy, scenario, template
from tests.scheduling.playing import seeded
from tests.storage import claim, mounting, scratch, storage_class, volume
from tests.stories import case, run

ZONE = "topology.kubernetes.io/zone"
EVICTING = policy(preemption={"fairShare": True})
HOG = job("hog", template("10h"), namespace="other", count=8)


def zones(cpu=1, duration="2h"):
    return scenario(*(nodes(name, 2, cpu=cpu, labels={"zone": name}) for name in "ab"), duration=duration)


def user(name="user", runtime="1m", **spec):
    return job(name, template(runtime, volumes=mounting("data")), **spec)


def test_the_zonal_case_starts_on_the_volumes_node():
    story = run(scenario(nodes("node", 30)), *case("zonal-volume"))
    assert story.of("start", "time", "machine") == [(0, "node-9")]


@pytest.mark.parametrize(
    "objects",
    [
        [claim(volume="disk"), volume(zone="b", mode="ReadWriteMany")],
        [claim(storageClassName="fast"), storage_class(zone="b")],
    ],
)
def test_tasks_keep_to_the_zone_of_their_claim(objects):
    assert set(run(zones(), user(count=6), *objects).of("start", "machine")) == {"b-0", "b-1"}


@pytest.mark.parametrize("prefix", ["storageclass", "storageclass.beta"])
def test_an_ephemeral_volume_keeps_to_the_zones_of_the_default_class(prefix):
    default = storage_class(zone="b")
    default["metadata"]["annotations"] = {f"{prefix}.kubernetes.io/is-default-class": "true"}
    story = run(zones(), default, job("user", template(volumes=scratch(None)), count=4))
    assert set(story.of("start", "machine")) == {"b-0", "b-1"}


@pytest.mark.parametrize("label", [ZONE, "failure-domain.beta.kubernetes.io/zone"])
def test_a_volumes_zone_label_rules_out_only_nodes_in_other_zones(label):
    pool = scenario(*(nodes(name, labels={ZONE: name}) for name in "abc"), nodes("nowhere"))
    disk = volume(labels={label: "b__c"}, mode="ReadWriteMany")
    story = run(pool, user(count=4), claim(volume="disk"), disk)
    assert set(story.of("start", "machine")) == {"b", "c", "nowhere"}


def test_a_volume_that_no_machine_can_reach_is_named():
    story = run(zones(), user(), claim(volume="disk"), volume(zone="c"))
    assert story.job("user").wait.message.endswith("all are out of reach of the volume of data")


def test_tasks_are_evicted_only_in_the_volumes_zone():
    story = run(zones(), EVICTING, HOG, user(at="10m"), claim(volume="disk"), volume(zone="b"))
    (machine,) = story.of("evict", "machine")
    assert machine in ("b-0", "b-1")
    assert story.of("start", "machine", job="user") == [machine]


@pytest.mark.parametrize(
    ("objects", "phase", "words"),
    [
        ([], "Held", '"data" not found'),
        ([claim(namespace="other")], "Held", '"data" not found'),
        ([claim(volume="disk") | {"status": {"phase": "Lost"}}], "Held", "has lost its volume"),
        ([claim(volume="disk")], "Idle", 'waits for its volume "disk"'),
    ],
)
def test_a_claim_that_cannot_be_used_evicts_and_reserves_nothing(objects, phase, words):
    story = run(zones(), EVICTING, HOG, user(at="10m"), *objects)
    assert story.job("user").phase == phase
    assert words in story.job("user").explanation.message
    assert (
        story.of("evict", "job") == story.of("reserve", "job") == story.of("start", "job", job="user") == []
    )


def test_a_job_resumes_when_its_claim_appears():
    assert run(zones(), user(), claim(at="10m")).of("start", "time") == [600]


def test_tasks_that_share_an_attached_volume_run_on_one_node():
    story = run(zones(cpu=2, duration="30s"), user(count=5), claim(volume="disk"), volume())
    assert list(story.running("1s", by="machine").values()) == [2]
    assert story.job("user").wait.reason == "WaitingForVolume"


def test_a_volume_that_is_not_attached_serves_every_node():
    driver = {
        "apiVersion": "storage.k8s.io/v1",
        "kind": "CSIDriver",
        "metadata": {"name": "disks.example.com"},
        "spec": {"attachRequired": False},
    }
    for objects in ([volume(nfs={"server": "files", "path": "/"})], [volume(), driver]):
        assert run(zones(), user(count=4), claim(volume="disk"), *objects).running("1s") == {"user": 4}


def test_jobs_take_turns_at_a_claim_for_one_pod():
    objects = claim(volume="disk", mode="ReadWriteOncePod"), volume()
    story = run(zones(cpu=2), user("one", count=2), user("two", requirements='Machine == "b-1"'), *objects)
    assert story.of("start", "time") == [0, 60, 120]


@pytest.mark.parametrize("mode", ["ReadWriteOnce", "ReadWriteOncePod"])
def test_an_array_evicts_no_more_than_its_claim_lets_it_use(mode):
    objects = claim(volume="disk", mode=mode), volume(mode=mode)
    story = run(zones(), EVICTING, HOG, user(runtime="2h", count=4, at="10m"), *objects)
    assert story.of("evict", "job") == ["hog"]


@seeded
def test_no_start_breaks_a_claims_zone_or_access_mode(seed):
    rng = random.Random(seed)
    mode, zone = rng.choice(["ReadWriteOnce", "ReadWriteOncePod"]), rng.choice(["a", None])
    jobs = [
        user(f"user-{n}", f"{rng.randint(1, 9)}m", count=rng.randint(1, 5), at=f"{rng.randint(0, 20)}m")
        for n in range(4)
    ]
    hog = job("hog", template(f"{rng.randint(5, 60)}m"), namespace="other", count=20)
    objects = claim(volume="disk", mode=mode), volume(zone=zone, mode=mode)
    story, live = run(zones(cpu=2, duration="2d"), EVICTING, hog, *jobs, *objects), Counter()
    for event in story.events:
        if event["namespace"] == "lab" and event["event"] != "reserve":
            live[event["machine"]] += 1 if event["event"] == "start" else -1
            assert (len(+live) if mode == "ReadWriteOnce" else live.total()) <= 1
            assert event["machine"].startswith(zone or "")
    assert {story.job(f"user-{n}").phase for n in range(4)} == {"Succeeded"}


def test_a_mistake_in_a_volume_or_a_template_is_named():
    broken = volume()
    broken["spec"]["nodeAffinity"] = {"required": {"nodeSelectorTerms": "b"}}
    with pytest.raises(UserError, match="nodeSelectorTerms"):
        run(zones(), broken)
    story = run(zones(), job("user", template(volumes=[{"name": "data", "persistentVolumeClaim": {}}])))
    assert "claimName" in story.job("user").hold.message
