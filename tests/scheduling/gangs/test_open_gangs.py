"""Gangs whose members arrive one by one and may differ, as a launcher and its workers do."""

import pytest

from kuntur.controller.pool import reservations
from kuntur.scheduling.model.allocation import StopReason
from kuntur.scheduling.reports.census import Census
from kuntur.scheduling.reports.demand import node_needs
from tests.manifests import among, apart, host_port, machine, nodes, policy, template
from tests.scheduling.autoscaling.manifests import GPU, group
from tests.scheduling.gangs.open_gangs import Site

RACK = {"topology": {"required": "rack"}}


def on(kind, **more):
    return template(nodeSelector={"kind": kind}, **more)


def two_kinds(*manifests):
    """One small machine for a launcher, and two large ones for workers."""
    small, large = nodes("head", labels={"kind": "head"}), nodes("big", 2, cpu=4, labels={"kind": "big"})
    return Site([small, large], *manifests)


def training(site, name="train", **fields):
    launcher = site.pods(f"{name}-launcher", 1, on("head"), **fields)
    workers = site.pods(f"{name}-workers", 2, on("big", cpu=4), **fields)
    site.gang(launcher, workers)
    return launcher, workers


@pytest.mark.parametrize("busy", ["head", "big"])
def test_no_member_starts_until_every_set_has_room(busy):
    site = two_kinds()
    other = site.pods("other", 1, on(busy))
    site.settle()
    launcher, workers = training(site)

    assert site.settle() == []
    assert launcher.explanation == workers.explanation
    assert launcher.explanation.message.startswith("2 of 3 members fit now")

    site.end(*site.running(other))
    assert len(site.cycle().starts) == 3
    assert (site.where(launcher), len(site.where(workers))) == ({"head": 1}, 2)


def test_a_small_member_does_not_take_the_only_place_of_a_choosy_one():
    site = Site([nodes("a", cpu=4, labels={"kind": "a"}), nodes("b", cpu=5)])
    anywhere, choosy = site.pods("anywhere", 1, template(cpu=4)), site.pods("choosy", 1, on("a", cpu=2))
    site.gang(anywhere, choosy)
    site.settle()
    assert (site.where(anywhere), site.where(choosy)) == ({"b": 1}, {"a": 1})


def test_an_incomplete_gang_holds_no_room_and_says_what_it_lacks():
    site = Site([nodes(cpu=4)], policy(reserveAfter=0))
    workers = site.pods("workers", 2)
    site.gang(workers, size=3)
    assert site.settle() == []
    assert workers.explanation == ("GangIncomplete", "its gang lacks 1 of its 3 members")
    assert not site.pool.machines.nominated

    site.pool.jobs.add_task(workers)
    assert len(site.settle()) == 3


def test_members_that_have_succeeded_are_not_waited_for():
    site = Site([nodes(cpu=4)])
    site.gang(site.pods("workers", 1), size=3, succeeded=2)
    assert len(site.settle()) == 1


def test_pods_beyond_the_size_join_one_by_one():
    site = Site([nodes(cpu=3)])
    site.gang(site.pods("workers", 5), size=2)
    assert len(site.cycle().starts) == 2
    (third,) = site.settle()
    assert len(third.with_gang) == 3


@pytest.mark.parametrize(
    ("launcher", "cause"),
    [
        (template(cpu=1), "a gang has 3 members of 2 sorts, but even if they were empty"),
        (on("none"), "a gang has 3 members, 1 of them with 1 CPU, but no machine matches"),
    ],
)
def test_a_gang_that_can_never_fit_is_held(launcher, cause):
    site = Site([nodes("big", 2, cpu=4)])
    sets = site.pods("launcher", 1, launcher), site.pods("workers", 2, template(cpu=4))
    site.gang(*sets)
    assert site.settle() == []
    assert sets[1].phase == "Held"
    assert all(each.explanation.message.startswith(cause) for each in sets)


def test_the_limits_must_allow_all_the_sets_together():
    site = two_kinds(policy(concurrencyLimits={"matlab": 3}))
    other = site.pods(
        "other", 1, template(cpu="1m", nodeSelector={"kind": "head"}), concurrencyLimits={"matlab": 1}
    )
    launcher = site.pods("launcher", 1, on("head", cpu="500m"), concurrencyLimits={"matlab": 3})
    site.settle()
    assert site.running(other)
    workers = site.pods("workers", 2, on("big", cpu=4))
    site.gang(launcher, workers)
    assert site.settle() == []
    assert "matlab" in workers.explanation.message

    site.end(*site.running(other))
    assert len(site.settle()) == 3


def test_a_held_member_keeps_the_others_waiting():
    site = two_kinds()
    launcher, workers = (
        site.pods("launcher", dataClasses=["unknown"]),
        site.pods("workers", 2, template(cpu=4)),
    )
    site.gang(launcher, workers)
    assert site.settle() == []
    assert workers.explanation.message.startswith("a member of its gang cannot start: spec.dataClasses")


def test_no_set_gets_ahead_by_the_class_of_another():
    site = two_kinds(policy(jobClasses=[{"name": "debug", "express": True, "maxRuntime": "10m"}]))
    sets = site.pods("quick", 1, template(cpu=4), jobClass="debug"), site.pods("slow", 2)
    site.gang(*sets)
    assert site.settle() == []
    assert sets[1].hold.message == "all the members of a gang need the same jobClass"


def test_all_the_sets_share_one_value_of_the_required_label():
    racks = [nodes("a", cpu=4, labels={"rack": "a"}), nodes("b", 2, cpu=5, labels={"rack": "b"})]
    site = Site(racks)
    sets = site.pods("launcher", 1, template(cpu=2)), site.pods("worker", 1, template(cpu=4))
    site.gang(*sets, terms=RACK)
    assert {each.machine.node.labels["rack"] for each in site.settle()} == {"b"}


@pytest.mark.parametrize(
    ("pod", "terms"),
    [
        ({}, {"onePerMachine": True}),
        ({"container": host_port()}, {}),
        ({"affinity": apart(among(team="x"))}, {}),
    ],
)
def test_the_rules_between_members_hold_between_sets(pod, terms):
    site = Site([nodes(count=2, cpu=8)])
    pods = [template(cpu=cpu, **pod) for cpu in (1, 2)]
    for each in pods:
        each["metadata"]["labels"] = {"team": "x"}
    site.gang(site.pods("small", 1, pods[0]), site.pods("large", 1, pods[1]), terms=terms)
    assert len({each.machine for each in site.settle()}) == 2


def test_a_waiting_gang_reserves_room_for_every_set():
    site = two_kinds(policy(reserveAfter="1m"))
    small = site.pods("small", 30, namespace="other")
    site.settle()
    launcher, workers = training(site)
    site.settle()
    site.now += 120

    for attempt in reversed(site.running(small)):
        assert not site.running(launcher)
        site.end(attempt)
        site.settle(1)
        assert (
            site.running(launcher) or launcher.explanation.reason == workers.explanation.reason == "Reserved"
        )
    assert (len(site.running(launcher)), len(site.running(workers)), site.running(small)) == (1, 2, [])


def test_a_gang_evicts_for_each_of_its_sets_and_no_more():
    owned = [machine(name, rank="JobPrio", rankPreempts=True) for name in ("head", "big-0", "big-1")]
    site = two_kinds(*owned)
    guests = site.pods("guests", 9, namespace="other")
    site.settle()
    sets = (
        site.pods("launcher", 1, on("head"), priority=1),
        site.pods("workers", 2, on("big", cpu=2), priority=1),
    )
    site.gang(*sets)
    site.settle()
    site.settle(3600)
    assert len(site.stopped) == 5

    site.end(*site.stopped)
    assert len(site.settle()) == 3
    assert len(site.running(guests)) == 4


def test_a_gang_is_evicted_whole_and_then_needs_all_its_members_again():
    site = two_kinds(machine("head", rank="JobPrio", rankPreempts=True))
    _, workers = training(site)
    site.settle()
    site.pods("owner", 1, on("head"), priority=1, namespace="other")
    site.settle()
    site.settle(3600)
    assert sorted(each.stopping for each in site.stopped) == ["Gang", "Gang", "Rank"]

    site.end(*site.running(workers))
    site.pool.jobs.add_task(workers)
    assert site.settle() == []
    assert workers.explanation.reason == "GangIncomplete"


@pytest.mark.parametrize("reason", [None, StopReason.MAX_RUNTIME, StopReason.NODE_LOST])
def test_the_end_of_a_member_stops_no_other_and_its_replacement_joins(reason):
    site = two_kinds()
    _, workers = training(site)
    site.settle()
    lost = site.running(workers)[0]
    if reason:
        site.pool.stops.stop(lost, reason)
    site.end(lost, code=1)
    site.settle()
    assert [each for each in site.stopped if each is not lost] == []

    site.pool.jobs.add_task(workers)
    (replacement,) = site.settle()
    assert len(replacement.with_gang) == 3


def test_a_gang_that_has_lost_all_its_nodes_starts_afresh_before_the_old_pods_have_ended():
    site = Site([nodes(rack, cpu=2, labels={"rack": rack}) for rack in "ab"])
    workers = site.pods("workers", 2)
    site.gang(workers, terms=RACK)
    lost, _ = site.settle()
    site.pool.machines.set_node(lost.machine.name, None)
    site.settle()

    site.pool.jobs.add_task(workers)
    assert site.settle() == []
    site.pool.jobs.add_task(workers)
    assert len(site.settle()) == 2


@pytest.mark.parametrize(("code", "replaced"), [(1, True), (0, False)])
def test_only_a_member_that_has_not_succeeded_is_replaced_in_reserved_room(code, replaced):
    site = two_kinds(policy(reserveAfter=0))
    _, workers = training(site)
    site.settle()
    _, rival = training(site, "rival", namespace="other")
    site.end(site.running(workers)[0], code=code)
    site.settle(1)
    assert rival.explanation.reason == "Reserved"

    site.pool.jobs.add_task(workers)
    assert bool(site.settle()) is replaced


@pytest.mark.parametrize("is_recreated", [True, False])
def test_a_gang_whose_replacement_finds_no_room_in_its_rack_is_stopped_in_the_end(is_recreated):
    site = Site([nodes("a", 2, labels={"rack": "a"}), nodes("b", labels={"rack": "b"})])
    workers = site.pods("workers", 2)
    site.gang(workers, terms={**RACK, "startTimeout": "5m"}, is_recreated=is_recreated)
    first, second = site.settle()
    site.end(first, code=1)
    site.pods("other", 1, template(nodeSelector={"rack": "a"}))
    site.settle()

    site.pool.jobs.add_task(workers)
    assert site.settle() == site.settle(299) == site.stopped == []
    site.settle(1)
    assert site.stopped == ([second] if is_recreated else [])


def test_nodes_are_asked_for_every_set_or_for_none():
    def wanted(most):
        groups = [group("head", cpu=1), group("big", most, cpu=8, gpus=4)]
        site = Site([], policy(nodeGroups=groups))
        launcher = site.pods("launcher", 1, template(nodeSelector={"pool": "head"}))
        site.gang(launcher, site.pods("workers", 2, template(requests={GPU: 4})))
        site.settle()
        return sorted(
            each.group.name for each in node_needs(site.pool, site.now).wanted
        ), launcher.explanation.reason

    assert wanted(2) == (["big", "big", "head"], "WaitingForNode")
    assert wanted(1) == ([], "GangTooLarge")


def test_a_gang_evicts_for_fair_share_to_seat_a_launcher_beside_its_worker():
    site = Site([nodes(count=3, cpu=4)], policy(preemption={"fairShare": True}))
    site.pods("hog", 12, namespace="other")
    site.settle()
    site.settle(86_400)
    site.gang(site.pods("launcher"), site.pods("worker", 1, template(cpu=4)))
    site.settle()
    site.settle(60)
    assert len(site.stopped) == 5

    site.end(*site.stopped)
    assert len(site.settle()) == 2


@pytest.mark.parametrize(("runtime", "starts"), [("10m", 2), ("3h", 0), (None, 0)])
def test_a_gang_backfills_only_if_every_set_ends_in_time(runtime, starts):
    site = Site([nodes(count=2, cpu=4)], policy(reserveAfter=0))
    site.pods("first", 1, template(cpu=4), maxRuntime="2h")
    site.settle()
    site.gang(site.pods("wide", 2, template(cpu=4)))
    site.settle()
    site.gang(
        site.pods("launcher", maxRuntime=runtime), site.pods("worker", 1, template(cpu=2), maxRuntime="10m")
    )
    assert len(site.settle()) == starts


def test_a_saved_reservation_gives_each_set_its_own_machines_again():
    def reserved(site):
        return [(each.job.uid, each.machine.name) for each in site.pool.nominations.all()]

    def waiting(terms):
        site = two_kinds(terms)
        site.pods("other", 1, on("big"), namespace="other")
        site.settle()
        training(site)
        site.settle()
        return site

    before, after = waiting(policy(reserveAfter=0)), waiting(policy(reserveAfter="1h"))
    assert (len(reserved(before)), reserved(after)) == (3, [])
    saved = {"version": 1, **reservations._document_of(before.pool, Census(before.pool).waiting_again())}
    reservations.restore_reservations(after.pool, saved, after.now)
    after.settle()
    assert reserved(after) == reserved(before)
