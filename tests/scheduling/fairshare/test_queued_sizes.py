"""The summary of the queued jobs, by which a round ends early."""

from kuntur.scheduling.fairshare.queued_sizes import QueuedSizes
from tests.manifests import job, nodes, scenario, template
from tests.stories import Story


def queued(*jobs):
    sizes, run = QueuedSizes(), Story(scenario(nodes(count=1)), *jobs).simulation
    run.step()
    for each in run.jobs.values():
        sizes.add(each)
    return sizes, list(run.jobs.values())


def test_a_size_follows_its_jobs_as_they_leave():
    sizes, (long, short) = queued(job("long", maxRuntime=900), job("short", maxRuntime=60))
    (alike,) = sizes.current(0, {long: 0b011, short: 0b110}.get).values()
    assert (alike.max_runtimes, alike.common_machines) == ([60, 900], 0b010)
    sizes.discard(short)
    (alike,) = sizes.current(0, {}.get).values()
    assert alike.max_runtimes == [900]
    sizes.discard(long)
    assert sizes.current(0, {}.get) == {}


def test_nothing_is_known_until_every_job_has_a_match_of_this_epoch():
    sizes, (only,) = queued(job("only"))
    assert sizes.current(0, {only: 0b01}.get)
    assert sizes.current(1, {}.get) is None
    (alike,) = sizes.current(1, {only: 0b10}.get).values()
    assert alike.common_machines == 0b10


def test_too_many_sizes_are_not_summed_up():
    sizes, _ = queued(*(job(f"job-{n}", template(memory=f"{100 + n}Mi")) for n in range(100)))
    assert sizes.current(0, lambda _: 1) is None
