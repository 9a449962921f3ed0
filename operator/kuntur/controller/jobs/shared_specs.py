"""Reading a spec, or a status, once for all the Jobs that have it.

A spec is a third of the memory of a one-task Job, and its status takes a fifth of the time of a restart.
"""

import hashlib
from weakref import WeakValueDictionary, ref

import orjson

from kuntur.api.job import JobSpec, JobStatus
from kuntur.api.statuses import read_job_status
from kuntur.controller.tracking.records import SHORT_STATUS, status_text
from kuntur.kube.client import Object
from kuntur.translation import jobs

_OWN_FIELDS = ("recordOf", "originalUid")
_STATUSES_KEPT = 1000


class SharedSpecs:
    def __init__(self) -> None:
        self._faultless = WeakValueDictionary[bytes, JobSpec]()
        self._statuses: dict[bytes, tuple[ref[JobSpec], JobStatus]] = {}

    def read(self, body: Object) -> tuple[JobSpec, list[str]]:
        """Return what `read_spec` returns. Other Jobs may have the same object, so never change it."""
        digest = hashlib.sha256(orjson.dumps(body["spec"])).digest()
        if (spec := self._faultless.get(digest)) is not None:
            return spec, []
        spec, problems = jobs.read_spec(body)
        if not problems:
            self._faultless[digest] = spec
        return spec, problems

    def read_status(self, stored: Object, spec: JobSpec) -> JobStatus:
        """Return what `read_job_status` returns, but without the fields that name the Job."""
        common = {
            key: each for key, each in stored.items() if not (key in _OWN_FIELDS and isinstance(each, str))
        }
        text = status_text(common)
        if (known := self._statuses.get(text)) and known[0]() is spec:
            return known[1]
        status = read_job_status(common, spec)
        if len(self._statuses) >= _STATUSES_KEPT:
            self._statuses.clear()
        if len(text) <= SHORT_STATUS:
            self._statuses[text] = ref(spec), status
        return status
