"""What all the tasks of a Job have in common: image, resources and the fields of its spec."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import orjson
from pydantic import ValidationError

from kuntur.api.fields.attributes import check_attributes
from kuntur.api.fields.base import causes
from kuntur.api.job import JobSpec
from kuntur.api.notations.quantities import format_amount, parse_amounts, parse_quantity
from kuntur.api.notations.times import parse_duration
from kuntur.classad import UNDEFINED, Value, make_ad
from kuntur.condor.macros.formulas import known
from kuntur.condor.macros.values import (
    boolean,
    count,
    enforced_memory,
    evaluate,
    number,
    size,
    unquoted,
    whole,
)
from kuntur.condor.sources.causes import shown
from kuntur.condor.sources.reading import Reading
from kuntur.condor.syntax.job_fields import (
    FIELDS,
    Parser,
    concurrency_limits,
    duration,
    most_running,
    safeguard_meant_by,
)
from kuntur.condor.tasks.deferral import not_before
from kuntur.condor.tasks.environments import Copied, read_getenv
from kuntur.condor.tasks.images import Images
from kuntur.condor.tasks.memory import read_growth, reads_use, split_sizes
from kuntur.condor.tasks.parallel import is_parallel, read_gang
from kuntur.condor.tasks.platforms import check_universe
from kuntur.condor.tasks.proxies import read_proxy
from kuntur.condor.tasks.requirements import Requirements
from kuntur.condor.tasks.retries import read_retries
from kuntur.condor.tasks.settings import Settings

MOST_SHAPES = 5000

_GPU = "nvidia.com/gpu"
_DEFAULT_RETRIES = 2
_POLICY_WORK = 100_000


@dataclass(frozen=True, eq=False)
class Shape:
    place: str
    image: str
    in_container: bool
    """Whether the submit file itself names the image, so that its author knows what is in the image."""
    resources: dict[str, dict[str, str]]
    grace_period: int | None
    fields: dict[str, Any]
    copied: Copied
    success: int
    """The exit code by which the program says that it has succeeded."""

    @property
    def is_gang(self) -> bool:
        return "gang" in self.fields


def script_shape(place: str, image: str) -> Shape:
    """Return the shape of a small program that runs in the DAG's folder, such as a PRE script."""
    return Shape(place, image, False, {"requests": {"cpu": "100m"}}, None, {}, Copied({}, {}), 0)


class Shapes:
    """A cache of shapes, in which equal shapes are one object."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self._images = reading, Images(reading)
        self._by_text: dict[tuple[object, ...], Shape] = {}
        self._by_meaning: dict[bytes, Shape] = {}

    def of(self, settings: Settings) -> Shape:
        texts = [settings.values.get(keyword, "") for keyword in settings.layout.shape]
        key = (settings.layout.shape, *texts)
        if key not in self._by_text:
            known("".join(texts))
            shape = _Reader(self._reading, self._images, settings).shape()
            amounts = [parse_amounts(each) for each in shape.resources.values()]
            meaning = [shape.image, shape.in_container, amounts, shape.grace_period, shape.fields]
            meaning += [[*shape.copied], shape.success]
            dumped = orjson.dumps(meaning, option=orjson.OPT_SORT_KEYS)
            self._by_text[key] = self._by_meaning.setdefault(dumped, shape)
            if len(self._by_text) > MOST_SHAPES:
                cause = f"tasks differ in resources or attributes in more than {MOST_SHAPES:,} ways"
                self._reading.causes.stop(settings.queue, f"{cause}; round the requests, or pass arguments")
        return self._by_text[key]


class _Reader:
    def __init__(self, reading: Reading, images: Images, settings: Settings) -> None:
        self._reading, self._images, self._settings = reading, images, settings
        self._fields: dict[str, Any] = {}
        self._ad: dict[str, Value] = {"numjobstarts": 0}

    def shape(self) -> Shape:
        settings = self._settings
        settings.read("universe", partial(check_universe, settings), None)
        settings.read("docker_network_type", self._network, None)
        self._attributes()
        resources = self._resources()
        if is_parallel(settings):
            self._fields["gang"] = read_gang(settings, self._ad)
        self._policies()
        self._field_attributes()
        success = settings.read("success_exit_code", _exit_code, 0)
        self._retries(success)
        self._expressions()
        image, named = self._images.of(settings)
        grace_period = settings.read("job_max_vacate_time", self._count, None)
        copied = read_getenv(settings, self._reading.options)
        copied = copied._replace(secret=copied.secret | read_proxy(self._reading, settings))
        return Shape(settings.queue, image, named, resources, grace_period, self._fields, copied, success)

    def _network(self, text: str) -> None:
        if unquoted(text).lower() == "none":
            raise ValueError(
                "every pod has a network; remove this line, and use a NetworkPolicy to cut it off"
            )
        cause = "docker_network_type is ignored: a task has the network of its pod"
        self._settings.warn("docker_network_type", cause)

    def _attributes(self) -> None:
        settings, attributes = self._settings, dict[str, object]()
        for keyword in settings.layout.shape:
            if not keyword.startswith("my."):
                continue
            name = self._reading.spellings[keyword[3:]]
            value = settings.read(keyword, partial(self._attribute, keyword), UNDEFINED)
            written = {name: list(value) if isinstance(value, tuple) else value}
            try:
                if value is UNDEFINED or (isinstance(value, float) and not math.isfinite(value)):
                    raise ValueError("its value is not a constant; text needs double quotes")
                attributes |= dict(check_attributes(written))
                self._ad |= make_ad(written)
            except (ValueError, TypeError) as error:
                if keyword in settings.values and keyword not in FIELDS:
                    settings.warn(keyword, f"+{name} is ignored: {error}")
            if keyword not in FIELDS and (meant := safeguard_meant_by(name)):
                settings.refuse(keyword, f"write +{meant}; under this name it would not restrict the tasks")
        if attributes:
            self._fields["attributes"] = attributes

    def _attribute(self, keyword: str, text: str) -> Value:
        try:
            return evaluate(text, self._ad)
        except ValueError:
            if keyword in FIELDS:  # the field's own parser judges it, and takes more, such as 2h
                return UNDEFINED
            raise

    def _field_attributes(self) -> None:
        settings = self._settings
        for keyword in filter(FIELDS.__contains__, settings.layout.shape):
            field, parse = FIELDS[keyword]
            earlier = self._fields.get(field)
            self._field(keyword, field, partial(self._with_ad, parse))
            if earlier is not None and earlier != self._fields[field]:
                cause = f"another line of the file already sets {field}, to {earlier}; remove one of the two"
                settings.refuse(keyword, cause)

    def _resources(self) -> dict[str, dict[str, str]]:
        settings, ad = self._settings, self._ad
        cpus = ad["requestcpus"] = settings.read("request_cpus", self._cpus, 1.0)
        gpus = ad["requestgpus"] = settings.read("request_gpus", self._count, 0)
        requests = {
            "cpu": format_amount("cpu", math.ceil(round(cpus * 1000, 6))),
            "memory": settings.read("request_memory", lambda text: size(split_sizes(text)[0], "M", ad), ""),
            "ephemeral-storage": settings.read("request_disk", lambda text: size(text, "K", ad), ""),
        }
        limits = {_GPU: str(gpus)} if gpus else {}
        keywords = ("request_cpus", "request_memory", "request_disk", "request_gpus")
        frozen = [keyword for keyword in keywords if reads_use(settings.values.get(keyword, ""))]
        if requests["memory"] and (memory := math.ceil(parse_quantity(requests["memory"]) / 2**20)):
            ad["requestmemory"] = memory
            if growth := read_growth(settings, ad, memory):
                self._fields["growMemory"] = growth
                frozen = [keyword for keyword in frozen if keyword != "request_memory"]
            # A limit would kill, every time, the task to which HTCondor gives more memory at its next start.
            if "request_memory" not in frozen:
                limits["memory"] = format_amount("memory", enforced_memory(memory) * 2**20)
        for keyword in frozen:
            settings.warn(keyword, f"{keyword} keeps its first value: it does not grow with use or retries")
        resources = {"requests": {name: each for name, each in requests.items() if each}, "limits": limits}
        return {part: amounts for part, amounts in resources.items() if amounts}

    def _policies(self) -> None:
        values = self._settings.values
        self._field("priority", "priority", whole)
        self._field("accounting_group", "accountingGroup", self._group)
        self._field("concurrency_limits", "concurrencyLimits", concurrency_limits)
        if "gang" not in self._fields:  # HTCondor counts jobs, and a whole gang is one
            self._field("max_materialize", "maxRunning", lambda text: most_running(text, self._ad) or None)
        self._field("allowed_job_duration", "maxRuntime", partial(self._with_ad, duration))
        self._field("allowed_execute_duration", "maxRuntime", partial(self._with_ad, duration))
        self._field("max_job_retirement_time", "retirementTime", partial(self._with_ad, duration))
        self._field("deferral_time", "notBefore", self._not_before)
        self._field("hold", "suspend", lambda text: boolean(text) or None)
        if values.keys() & {"retry_until", "success_exit_code"} and "my.retries" not in values:
            self._fields["retries"] = _DEFAULT_RETRIES
        self._field("max_retries", "retries", whole)
        self._field("checkpoint_exit_code", "exitCodes", lambda text: {"requeue": [whole(text)]})
        if "checkpoint_exit_code" in values:
            self._fields["resumable"] = True

    def _retries(self, success: int) -> None:
        fields = self._fields
        if not (meant := read_retries(self._settings, self._ad, fields.get("retries"), success)):
            return
        self._reading.causes.spend(self._settings.queue, _POLICY_WORK)
        codes = fields.pop("exitCodes", {})
        requeue = {*meant.requeue, *codes.get("requeue", ())} - {*codes.get("noRetry", ())}
        no_retry = {*meant.no_retry, *codes.get("noRetry", ())} - requeue
        if requeue or no_retry:
            lists = {"requeue": requeue, "noRetry": no_retry}
            fields["exitCodes"] = {name: sorted(each) for name, each in lists.items() if each}
        if meant.retries or "retries" in fields:
            fields["retries"] = meant.retries
        if meant.max_runtime:
            earlier = fields.get("maxRuntime", meant.max_runtime)
            fields["maxRuntime"] = min(meant.max_runtime, math.ceil(parse_duration(earlier)))

    def _field(self, keyword: str, field: str, parse: Callable[[str], object]) -> None:
        """Set a Job field from a keyword. `JobSpec` validates it, and errors name the keyword's line."""
        if (value := self._settings.read(keyword, parse, None)) is None:
            return
        try:
            JobSpec.model_validate({"template": {}, field: value})
            self._fields[field] = value
        except ValidationError as error:
            for cause in causes(error):
                self._settings.refuse(keyword, cause.partition(": ")[2])

    def _expressions(self) -> None:
        reader = Requirements(self._settings, self._ad)
        found = {
            "requirements": reader.requirements(),
            "rank": self._settings.read("rank", reader.rank, None),
        }
        self._fields |= {field: text for field, text in found.items() if text}

    def _not_before(self, text: str) -> str:
        now, in_dag = int(self._reading.given["submit_time"]), self._reading.local.in_dag
        time = not_before(text, self._ad, now, in_dag=in_dag)
        cause = "deferral_time is only the earliest start; a task that misses it runs late, and is not held"
        self._settings.warn("deferral_time", cause)
        return time

    def _group(self, text: str) -> str:
        if text.startswith('"') and "." in text:
            cause = (
                f"{text} is used in full as the group's name; if its last part is a user, remove that part"
            )
            self._settings.warn("accounting_group", cause)
        return unquoted(text)

    def _cpus(self, text: str) -> float:
        if not 0 <= (cpus := number(text, self._ad)) < 1e6:
            raise ValueError(f"{shown(text)} is out of range")
        return cpus or 1.0  # HTCondor gives every job at least one

    def _with_ad(self, parse: Parser, text: str) -> object:
        return parse(text, self._ad)

    def _count(self, text: str) -> int:
        return count(text, self._ad)


def _exit_code(text: str) -> int:
    if not 0 <= (code := whole(text)) <= 255:
        raise ValueError(f"{shown(text)} is not an exit code from 0 to 255")
    return code
