import weakref

import pytest

from kuntur.controller.jobs.shared_specs import SharedSpecs
from tests.manifests import job


def test_jobs_share_a_spec_only_if_it_is_the_same():
    specs = SharedSpecs()
    first, _ = specs.read(job("first", priority=1))

    assert specs.read(job("alike", priority=1))[0] is first
    assert specs.read(job("other", priority=2))[0].priority == 2


def test_each_job_with_a_faulty_spec_is_told_its_problems():
    specs = SharedSpecs()
    first, second = (specs.read(job(name, priority="high")) for name in ("first", "second"))

    assert first[1] == second[1]
    assert second[1][0].startswith("spec.priority: ")


def test_a_spec_is_forgotten_with_its_last_job():
    specs = SharedSpecs()
    spec = weakref.ref(specs.read(job("only"))[0])

    assert spec() is None


def test_a_status_is_read_once_for_equal_jobs_but_checked_against_each_spec():
    specs = SharedSpecs()
    (large, _), (small, _) = (specs.read(job("work", count=count)) for count in (9, 2))
    stored = {"succeeded": 1, "succeededIndexes": "5"}
    first = specs.read_status({**stored, "recordOf": "lab/first"}, large)

    assert specs.read_status({**stored, "recordOf": "lab/second"}, large) is first
    with pytest.raises(ValueError, match="there is no task 5"):
        specs.read_status(stored, small)
    with pytest.raises(ValueError, match="recordOf"):
        specs.read_status({**stored, "recordOf": 7}, large)
