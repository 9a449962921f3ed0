"""Machines keep room for their free devices, and tasks are packed by device."""

import pytest
from pydantic import ValidationError

from kuntur.api.machine import MachineSpec
from kuntur.scheduling.model.resources import Resources, weigh
from kuntur.scheduling.reports.analysis import diagnose
from tests.manifests import job, machine, nodes, policy, scenario, template
from tests.scheduling.plain_pool import BORROW, GPU
from tests.scheduling.playing import play, seeded
from tests.stories import case, run


def host(name="gpu", device=GPU, devices=4, **more):
    """By default it keeps 6 cores and 48 GiB for each device, which leaves 8 cores and 64 GiB."""
    return nodes(name, **{"cpu": 32, "memory": "256Gi", "resources": {device: devices}, **more})


def grid(runtime="10h", cpu=1, memory=None, **spec):
    return job("grid", template(runtime, cpu=cpu, memory=memory), **{"count": 200, **spec})


def train(device=GPU, devices=1, cpu=4, runtime="1h", name="train", **spec):
    pod = template(runtime, cpu=cpu, memory="32Gi", requests={device: devices})
    return job(name, pod, namespace="ml", **spec)


def test_long_cpu_tasks_leave_room_for_the_gpu_tasks_that_come_later():
    story = run(*case("pools/cpu-work-on-gpu-machine"))
    assert story.of("start", "time", job="train") == [300] * 4
    assert story.of("evict", "time") == []


@pytest.mark.parametrize("device", ["amd.com/gpu", "example.com/fpga", "nvidia.com/mig-1g.10gb"])
def test_any_scarce_device_has_room_kept(device):
    story = run(scenario(host(device=device), duration="10m"), grid(), train(device, count=4, at="5m"))
    assert story.running(0) == {"grid": 8}
    assert story.running("5m") == {"grid": 16, "train": 4}


@pytest.mark.parametrize(
    ("name", "amount"),
    [
        *(("hugepages-2Mi", "1Gi"), ("attachable-volumes-aws-ebs", 8), ("vpc.amazonaws.com/pod-eni", 9)),
        *(
            ("rdma/hca", 1),
            ("github.com/fuse", 4),
            ("intel.com/intel_sriov_netdevice", 8),
            ("a.io/slot", 100),
        ),
    ],
)
def test_plentiful_resources_idle_no_core(name, amount):
    story = run(scenario(host(device=name, devices=amount), duration="1m"), grid())
    assert story.running(0) == {"grid": 32}


@pytest.mark.parametrize(
    ("terms", "memory", "tasks"),
    [
        ({}, "16Gi", 4),
        ({"keepPerDevice": {"cpu": "2500m"}}, None, 22),
        ({"keepPerDevice": {"cpu": 0, "memory": "60Gi"}}, "1Gi", 16),
        ({"keepPerDevice": {"cpu": 0, "memory": 0}}, "8Gi", 32),
        ({"devices": []}, None, 32),
    ],
)
def test_the_terms_say_what_is_kept(terms, memory, tasks):
    story = run(scenario(host(), duration="1m"), machine("gpu", **terms), grid(memory=memory))
    assert story.running(0) == {"grid": tasks}


def test_the_terms_can_name_a_device():
    pool = scenario(host(device="rdma/hca"), duration="1m")
    assert run(pool, machine("gpu", devices=["rdma/hca"]), grid()).running(0) == {"grid": 8}


@pytest.mark.parametrize("amount", ["lots", -1, True])
def test_an_amount_that_is_no_quantity_is_refused(amount):
    with pytest.raises(ValidationError, match="is not a quantity"):
        MachineSpec.model_validate({"keepPerDevice": {"cpu": amount}})


def test_a_machine_with_devices_is_the_last_resort_whatever_the_job_prefers():
    story = run(scenario(host(), nodes("cpu", cpu=64), duration="1m"), grid(count=65, rank="Memory"))
    assert story.of("start", "machine") == ["cpu"] * 64 + ["gpu"]


def test_a_gpu_task_spares_the_machine_that_also_has_another_device():
    both = host("both", resources={GPU: 1, "example.com/fpga": 1})
    assert run(scenario(both, host()), train()).of("start", "machine") == ["gpu"]


def test_gpu_tasks_are_packed_by_gpu_so_that_a_whole_machine_stays_free():
    story = run(
        scenario(host("eight", devices=8), host("four", cpu=64)),
        train(count=4),
        train(devices=8, name="wide", at="1m"),
    )
    assert story.of("start", "machine", "time") == [("four", 0)] * 4 + [("eight", 60)]


@pytest.mark.parametrize(
    ("spec", "terms", "tasks"),
    [
        ({"maxRuntime": "30m"}, {}, 32),
        ({"maxRuntime": "31m"}, {}, 8),
        ({"expectedRuntime": "10m"}, {}, 8),
        ({"maxRuntime": "2h"}, {"maxBorrowTime": "2h"}, 32),
        ({"maxRuntime": "10m"}, {"maxBorrowTime": 0}, 8),
    ],
)
def test_a_task_that_is_sure_to_be_short_borrows_the_kept_room(spec, terms, tasks):
    story = run(scenario(host(), duration="1m"), machine("gpu", **terms), grid("9m", **spec))
    assert story.running(0) == {"grid": tasks}


def test_borrowing_pauses_while_a_task_waits_for_the_devices():
    short = [
        job(f"short{n}", template(600 + n), namespace=f"user{n}", count=99, maxRuntime="15m")
        for n in range(32)
    ]
    story = run(scenario(host(), duration="12m"), policy(reserveAfter="9d"), *short, train(cpu=6, at="1m"))
    assert story.of("start", "time", job="train") == [605]
    assert sum(story.running("11m").values()) == 1 + 26


def borrowers():
    """Together they fill a machine of eight cores, and they never end at the same time."""
    return [job(f"short-{n}", template(n), count=999, maxRuntime=n + 1) for n in (421, 661, 797, 1009)]


@pytest.mark.parametrize("cpu", [2, 3], ids=["fits beside the kept room", "too large for anywhere else"])
def test_borrowers_do_not_starve_a_task_that_has_reserved_the_machine(cpu):
    wide = job("wide", template(cpu=cpu), namespace="rare", at=1)
    story = run(scenario(host(cpu=8, devices=2), duration="2h"), *borrowers(), wide)

    (reserved,) = story.of("reserve", "time", job="wide")
    (started,) = story.of("start", "time", job="wide")
    assert started <= reserved + 1010
    assert sum(story.running(int(started) + 1000).values()) == 8


def test_borrowing_goes_on_while_the_borrowers_must_end_before_the_reserving_task_can_start():
    story = run(
        scenario(host(cpu=8, devices=2), duration="3h"),
        job("long", template("2h"), expectedRuntime="2h", priority=1),
        *borrowers(),
        job("wide", template(cpu=2), namespace="rare", at=1),
    )

    assert story.of("reserve", "time", job="wide")[0] < 1200
    assert sum(story.running("80m").values()) == 8
    assert story.of("start", "time", job="wide") == [7200]


def test_a_task_that_fits_nowhere_else_takes_kept_room_one_at_a_time():
    story = run(scenario(host(), nodes("cpu", cpu=8)), grid("1h", cpu=12, count=2))
    assert story.of("start", "time") == [0, 3600]


def test_it_does_so_as_soon_as_the_other_machine_closes():
    pool = scenario(host(), nodes("cpu", cpu=16), events=[{"at": "10m", "machine": "cpu", "cordoned": True}])
    story = run(pool, grid(cpu=16, count=2))
    assert story.of("start", "machine", "time") == [("cpu", 0), ("gpu", 600)]


def test_such_a_task_does_not_starve_behind_small_ones():
    small = [job(f"small{n}", template(500 + 70 * n), count=999) for n in range(4)]
    story = run(
        scenario(host(), duration="1h"), *small, job("wide", template(cpu=30), namespace="rare", at="1m")
    )
    assert story.of("start", "job", job="wide") == ["wide"]


def test_a_reservation_neither_holds_nor_takes_the_kept_room():
    story = run(
        scenario(host(), duration="3h"),
        job("long", template("2h"), count=4),
        job("small", template("5m"), count=99),
        job("wide", template("1h", cpu=8), namespace="rare", at="1m"),
        train(cpu=6, count=4, runtime="3h", at="30m"),
    )
    assert story.of("reserve", "job")[0] == "wide"
    assert story.of("start", "time", job="train") == [1800] * 4
    assert story.of("start", "time", job="wide") == [7200]


def test_backfill_leaves_reserved_gpus_their_room():
    story = run(
        scenario(host(), duration="1h"),
        train(runtime="5h", name="long", maxRuntime="6h"),
        train(runtime="5m", name="short", count=99),
        job("wide", template(cpu=32, requests={GPU: 4}), namespace="rare", at="1m"),
        grid("1h", maxRuntime="2h", at="30m"),
    )
    assert story.of("reserve", "job") == ["wide"]
    assert story.running("30m")["grid"] == 32 - 4 - 3 * 6


def test_room_that_a_start_releases_goes_first_to_the_job_that_the_machine_prefers():
    story = run(
        scenario(host(), duration="1h"),
        machine("gpu", rank='Namespace == "lab"'),
        grid(),
        job("other", template("10h"), count=99, namespace="new", at="1m"),
        train(devices=4, at="5m"),
    )
    assert story.running("5m") == {"grid": 28, "train": 1}


def test_a_preemptor_evicts_for_its_room_and_leaves_the_kept_room():
    story = run(
        scenario(host(), duration="3h"),
        policy(preemption={"fairShare": True}),
        grid(count=8),
        job("late", template("10h", cpu=2), namespace="new", at="2h"),
    )
    assert story.of("evict", "time") == [7200] * 2
    assert story.machine("gpu").machine.free.cpu == 24_000


def test_why_names_the_devices_and_the_way_to_borrow():
    story = run(scenario(host(), duration="1m"), grid())
    (obstacle,) = diagnose(story.pool, story.job("grid"), story.simulation.now).obstacles
    assert obstacle.cause == "KeptForDevices"
    assert GPU in obstacle.message
    assert "maxRuntime is at most 30m" in obstacle.message
    assert "keep their free room for GPUs" in story.job("grid").wait.message


@pytest.mark.parametrize(
    ("profile", "weights", "weight"),
    [
        ("1g.10gb", {}, 2),
        ("3g.40gb", {}, 6),
        ("7g.80gb", {}, 14),
        ("1g.10gb.me", {}, 2),
        ("2c.3g.20gb", {}, 4),
        ("2g.12gb", {}, 7),
        ("1g.10gb", {"nvidia.com/mig-1g.10gb": 5}, 5),
    ],
)
def test_a_mig_slice_weighs_its_fraction_of_a_gpu(profile, weights, weight):
    assert weigh(Resources.of({f"nvidia.com/mig-{profile}": 1}), {GPU: 14, **weights}) == 1000 * weight


@seeded
def test_law_13_a_task_leaves_free_devices_their_room(seed):
    nominated = set()

    def leaves_room(world, story, j, m, index):
        borrows = j.max_runtime <= BORROW
        # Nominated devices are not free, and a preemptor keeps its room if a device becomes free meanwhile.
        assert world.has_room(j, m, m.free) or borrows or m.name in nominated or story.of("reserve", "job")

    def note_nominations(world, story):
        nominated.clear()
        nominated.update(
            each.machine.name for each in story.pool.nominations.all() if each.reason or each.requests.gpus
        )

    play(seed, at_start=[leaves_room], at_rest=[note_nominations])
