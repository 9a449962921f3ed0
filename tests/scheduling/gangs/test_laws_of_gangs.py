"""Laws 16 to 18 of docs/scheduling.md, judged from the simulator's events and the plain model."""

import random
from collections import Counter

import pytest

from kuntur.scheduling.cycle.booking import Booking
from kuntur.scheduling.cycle.gang_bounds import GangBounds
from kuntur.scheduling.cycle.reserve_gangs import GangReserver
from kuntur.scheduling.pool.nominations import Nominations
from kuntur.scheduling.pool.stops import Stops
from tests.manifests import job, nodes, policy, scenario, template
from tests.scheduling.gangs.manifests import gang
from tests.scheduling.laws import test_laws
from tests.scheduling.laws.test_laws_of_eviction import laws_7_to_9, made_room, size_of
from tests.scheduling.plain_pool import GPU
from tests.scheduling.playing import play, seeded
from tests.stories import Story

LONGEST, RESERVE_AFTER, LICENCES = 900, 300, 6


def law_16_a_gang_starts_whole(world, story):
    started = story.of("start", "job", "index")
    for name, index in started:
        j = world.jobs[name]
        assert all((name, each) in started for each in j.gang_of(index))
        machines = [j.live[each] for each in j.gang_of(index)]
        assert not j.one_per_machine or len({m.name for m in machines}) == j.members
        if j.required:
            assert {getattr(m, j.required) for m in machines} == {
                getattr(machines[0], j.required) or "a value"
            }


def law_16_a_gang_runs_whole_or_stops_whole(world, story):
    """A member may only be missing if it has done its work, or if its exit does not matter to the leader."""

    def is_excused(j, index):
        how, _ = j.ended.get(index, (None, None))
        return isinstance(how, int) and (index % j.members > 0 if j.ends_with_leader else how == 0)

    for j in world.jobs.values():
        for members in {j.gang_of(index) for index in j.live}:
            running = {each for each in members if each in j.live and each not in j.stopping}
            assert not running or all(each in running or is_excused(j, each) for each in members)


def law_18_a_gang_waits_only_for_running_tasks(world, story):
    nominations = story.pool.nominations.all()
    for name, count in Counter(each.owner.job for each in nominations).items():
        assert count % world.jobs[name].members == 0
    for each in nominations if story.simulation.at_rest else ():
        if (j := world.jobs[each.owner.job]).members > 1:
            there = (other for other in nominations if other.machine is each.machine)
            assert size_of(world, there) <= world.machines[each.machine.name].size
            assert world.gang_within_limits(j, []) or any(other.signalled for other in each.gang.members)


def play_with_gangs(seed):
    at_start = [
        test_laws.law_1_within_limits,
        test_laws.law_2_both_sides_agree,
        test_laws.law_3_the_task_is_idle,
    ]
    at_rest = [
        law_16_a_gang_starts_whole,
        law_16_a_gang_runs_whole_or_stops_whole,
        law_18_a_gang_waits_only_for_running_tasks,
        test_laws.law_3_the_counts_agree,
        test_laws.law_5_nothing_more_can_start,
        *laws_7_to_9(),
    ]
    play(seed, gangs=True, at_start=at_start, at_rest=at_rest)


@seeded
def test_the_laws_hold_in_pools_where_gangs_are_busy(seed):
    play_with_gangs(seed)


class Contest:
    """A pool with rival gangs, each of which fits the empty pool and its limits, often only just."""

    def __init__(self, seed, *, teams):
        self.dice = dice = random.Random(f"contest {seed}")
        self.racks = {name: (dice.randint(2, 4), dice.choice([2, 4])) for name in "abc"[: dice.randint(1, 3)]}
        self.gpus, self.headroom = dice.choice([0, 0, 2]), dice.choice([0, 0, 1])
        self.teams = teams
        cores = sum(count * cpu for count, cpu in self.racks.values())
        self.quota = dice.choice([None, None, dice.randint(4, cores)]) if not self.gpus else None
        self.policy = policy(
            reserveAfter=RESERVE_AFTER,
            concurrencyLimits={"solver": LICENCES},
            groups=self.quota
            and [{"name": "hard", "quota": self.quota, "acceptSurplus": False, "namespaces": teams}],
            jobClasses=[{"name": "debug", "headroom": {"cpu": 1}}] if self.headroom else None,
            preemption=dice.choice([None, {"fairShare": True}]),
            claimWorklife=dice.choice([0, 0, LONGEST]),
        )

    def farm(self, duration):
        racks = (
            nodes(name, count, cpu=cpu, resources={GPU: self.gpus}, labels={"rack": name})
            for name, (count, cpu) in self.racks.items()
        )
        return scenario(*racks, duration=duration)

    def work(self, cpu, gpus=0):
        """A pod and the rest of a spec, with a right or wrong estimate or with none."""
        dice = self.dice
        runtime = dice.randint(200, LONGEST)
        spec = dice.choice([{}, {"maxRuntime": runtime + 1}, {"expectedRuntime": runtime // 2}])
        spec["concurrencyLimits"] = dice.choice([None, None, {"solver": 1}])
        return template(runtime, cpu=cpu, requests={GPU: gpus}), spec

    def gang(self, name, *, launches=1, **more):
        dice = self.dice
        cpu, is_alone, is_in_one_rack = dice.choice([1, 2]), dice.random() < 0.3, dice.random() < 0.3
        pod, spec = self.work(cpu, min(1, self.gpus))
        seats = [
            count * min(1 if is_alone else cores // cpu, self.gpus or cores)
            for count, cores in self.racks.values()
        ]
        most = min(
            (max(seats) if is_in_one_rack else sum(seats)) - self.headroom,
            LICENCES if spec["concurrencyLimits"] else 99,
            (self.quota or 99) // cpu,
        )
        size = dice.choice([most, dice.randint((most + 1) // 2, most)])
        terms = {"onePerMachine": is_alone, "topology": {"required": "rack"} if is_in_one_rack else None}
        return gang(name, size, pod, count=launches * size, terms=terms, **spec, **more)

    def flood(self, name, namespace):
        """Endless single tasks, or endless gangs of two."""
        pod, spec = self.work(1, self.dice.randint(0, min(1, self.gpus)))
        spec |= {"namespace": namespace, "count": 9998, "at": self.dice.randrange(300)}
        return gang(name, 2, pod, **spec) if self.dice.random() < 0.3 else job(name, pod, **spec)


@seeded
def test_law_17_a_gang_that_fits_the_empty_pool_and_its_share_starts_in_bounded_time(seed):
    """Its submitter is either the only one, or has used nothing before."""
    flooding = ["rare"] if seed % 3 == 0 else ["ann", "ben"]
    contest = Contest(seed, teams=sorted({"rare", flooding[0]}))
    floods = [contest.flood(f"flood-{n}", flooding[n % len(flooding)]) for n in range(4)]
    story = Story(
        contest.farm("1d"), contest.policy, *floods, contest.gang("wide", namespace="rare", at=1800)
    )

    # For its limits and then for its machines, it waits for a turn, an earlier reservation and running tasks.
    bound = 1800 + RESERVE_AFTER + 2 * 3 * LONGEST + contest.policy["spec"].get("claimWorklife", 0)
    while not story.of("start", "time", job="wide"):
        story.events.clear()
        assert story.simulation.step()
        assert story.simulation.now - story.simulation.start <= bound


@seeded
def test_law_18_rival_gangs_all_finish_and_never_leave_the_pool_idle(seed):
    contest, teams = Contest(seed, teams=["ann", "ben"]), ["ann", "ben", "cyd"]
    dice = contest.dice
    rivals = [
        contest.gang(f"g{n}", launches=2, namespace=teams[n % 3], at=dice.randrange(1, 200)) for n in range(6)
    ]
    first = [job(f"first-{n}", template(dice.randint(400, LONGEST)), count=2) for n in range(4)]
    story = Story(contest.farm("9d"), contest.policy, *first, *rivals)
    running, left, idle_since = 0, sum(each["spec"]["count"] for each in (*first, *rivals)), None

    while story.simulation.step():
        # After a quick eviction, a job is paused for a few seconds.
        assert running or idle_since is None or story.simulation.now - idle_since <= 10
        seen = Counter(event["event"] for event in story.events)
        story.events.clear()
        running += seen["start"] - seen["finish"] - seen["evict"]
        left -= seen["finish"]
        idle_since = None if running else idle_since or story.simulation.now

    assert left == 0


def test_the_worlds_reach_the_reservations_backfill_and_evictions_of_gangs():
    seen = Counter()

    def count(world, story):
        reserved = {
            m.name: each.job for each in story.pool.nominations.reserved_gangs() for m in each.machines
        }
        for event in story.events:
            if (j := world.jobs[event["job"]]).members > 1:
                seen[event["event"], event.get("reason")] += 1
            holder = reserved.get(event["machine"])
            seen["backfill"] += bool(event["event"] == "start" and holder and holder.owner.job != j.name)
        seen["preemptor"] += sum(each.members > 1 for _, _, each, _ in made_room(world, story))

    for seed in range(10):
        play(seed, gangs=True, at_rest=[count])

    evictions = [("evict", each) for each in ("Gang", "Rank", "FairShare", "Owner", "NodeLost")]
    assert all(seen[each] for each in (*evictions, ("reserve", None), "backfill", "preemptor")), seen


def _start_all_but_one(booking, pool, now, *_, **__):
    for machine in booking.machines[1:] or booking.machines:
        pool.start(booking.job, machine, now)


def _reserve_half(nominations, job, places, now, reason, make_gang=Nominations.make_gang):
    return make_gang(nominations, job, places if reason else places[::2], now, reason)


_STARVING = test_law_17_a_gang_that_fits_the_empty_pool_and_its_share_starts_in_bounded_time
_RIVALS = test_law_18_rival_gangs_all_finish_and_never_leave_the_pool_idle
_FAULTS = {
    "too few seats": (GangBounds, {"_count": lambda *_: 2}, test_laws.law_5_nothing_more_can_start),
    "a part starts": (Booking, {"start": _start_all_but_one}, law_16_a_gang_starts_whole),
    "a part stops": (Stops, {"stop_members": lambda *_: None}, law_16_a_gang_runs_whole_or_stops_whole),
    "no reservation": (GangReserver, {"reserve": lambda *_: False}, _STARVING),
    "a part is reserved": (
        Nominations,
        {"make_gang": _reserve_half},
        law_18_a_gang_waits_only_for_running_tasks,
    ),
    "a part is kept": (Nominations, {"make_gang": _reserve_half, "drop": lambda *_: None}, _RIVALS),
}


@pytest.mark.parametrize(("owner", "methods", "law"), _FAULTS.values(), ids=_FAULTS)
def test_a_planted_fault_breaks_a_law(monkeypatch, owner, methods, law):
    for name, method in methods.items():
        monkeypatch.setattr(owner, name, method)

    with pytest.raises(AssertionError) as raised:
        list(map(law if law in (_STARVING, _RIVALS) else play_with_gangs, range(20)))

    assert raised.traceback[-1].name == law.__name__
