"""A submit file as Jobs."""

from collections.abc import Iterator

from kuntur.api.items import INLINE_BYTES
from kuntur.api.job import MOST_RUNNING
from kuntur.condor.arrays import group_arrays, shared_spec, size_fields
from kuntur.condor.description import Descriptions
from kuntur.condor.reading import Reading
from kuntur.condor.store import Manifest, Store
from kuntur.condor.tasks import Submission, Tasks

MOST_JOBS = 5000


def build_jobs(reading: Reading, store: Store) -> Iterator[Manifest]:
    descriptions = Descriptions(reading)
    tasks = Tasks(reading, descriptions)
    arrays = group_arrays(tasks.of(Submission(descriptions.of(reading.path, reading.start))))
    tasks.warn_of_unknown_keywords()
    if len(arrays) > MOST_JOBS:
        cause = f"the tasks differ so much that they make more than {MOST_JOBS:,} Jobs; split the file"
        reading.causes.refuse(arrays[MOST_JOBS][0].shape.place, cause)
    reading.causes.check()
    for number, array in enumerate(arrays, 1):
        spec, items = shared_spec(reading, store, array)
        if reading.options.max_jobs:
            spec["maxRunning"] = min(reading.options.max_jobs, spec.get("maxRunning", MOST_RUNNING))
        if len(arrays) > 1 and "maxRunning" in spec:
            cause = f"the limit on running tasks holds for each of the {len(arrays)} Jobs, not for their sum"
            reading.causes.warn(array[0].shape.place, cause)
        size = size_fields(array, items, store, INLINE_BYTES)
        yield store.manifest("Job", {**size, **spec}, str(number) if len(arrays) > 1 else "")
