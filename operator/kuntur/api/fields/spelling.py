"""Keeping the spelling of text that a manifest has without quotes.

YAML reads 3.10, 0042 and NO as 3.1, 34 and false. A reader hands over both the text and that value, and the
place in the manifest decides which of them the user meant. Likewise, "200" in quotes is a number where only a
number belongs.
"""

import re
from typing import Any, NamedTuple

from kuntur.api.fields.base import as_text

DEEPEST_MANIFEST = 100
"""The levels that a whole manifest may have. A reader checks this before it calls `as_meant`."""


class Unquoted(NamedTuple):
    text: str
    value: object


# Fields of Kuntur's resources, of ConfigMaps and of pods, by what they hold.
_TEXT = frozenset(
    (
        *("name", "generateName", "namespace", "uid", "key", "value", "indexes", "user", "accountingGroup"),
        *("cancel", "dedicatedHost", "dedicated", "templateName", "category", "machine", "tokenSecret"),
        *("image", "workingDir", "path", "mountPath", "subPath", "subPathExpr", "prefix", "claimName"),
        *("secretName", "serviceAccountName", "priorityClassName", "hostname", "subdomain", "job"),
        *("jobClass", "step", "to"),
    )
)
_LISTS_OF_TEXT = frozenset(
    (
        *("command", "args", "values", "after", "afterEach"),
        *("dataClasses", "deniedDataClasses", "namespaces", "priorityClasses"),
    )
)
_MAPS_OF_TEXT = frozenset(
    ("labels", "annotations", "nodeSelector", "matchLabels", "data", "binaryData", "volumeAttributes")
)
_NUMBERS = frozenset(
    (
        *("count", "maxRunning", "priority", "retries", "maxFailures", "requeue", "noRetry", "succeeded"),
        *("failed", "maxJobs", "attempt", "terminationGracePeriodSeconds", "activeDeadlineSeconds"),
        *("runAsUser", "runAsGroup", "fsGroup", "containerPort", "hostPort", "weight", "maxSkew"),
    )
)
_MAPS_OF_NUMBERS = frozenset(("categories", "concurrencyLimits"))
_BOOLEANS = frozenset(("resumable", "suspend", "keepLogs", "final", "onePerMachine"))
_NAMED_BY_USERS = frozenset(("attributes", "templates", "categories", "concurrencyLimits", "resourceWeights"))


def as_meant(manifest: object) -> Any:
    """The manifest with its spelling wherever text belongs, and with numbers and booleans elsewhere."""
    match manifest:
        case {"kind": "List", "items": list() as items, **rest}:
            return {**_read(rest), "kind": "List", "items": [*map(as_meant, items)]}
    return _read(manifest)


def _read(written: object, field: str = "", *, in_pod: bool = False) -> Any:
    if isinstance(written, list):
        return [_entry(each, field, in_pod) for each in written]
    if isinstance(written, dict):
        return {(name := _text(key)): _member(each, name, field, in_pod) for key, each in written.items()}
    return written.value if isinstance(written, Unquoted) else written


def _entry(written: object, field: str, in_pod: bool) -> Any:
    if field in _LISTS_OF_TEXT and _is_scalar(written):
        return _text(written)
    return _number(written) if field in _NUMBERS else _read(written, field, in_pod=in_pod)


def _member(written: object, name: str, field: str, in_pod: bool) -> Any:
    if field in _NAMED_BY_USERS:
        return _number(written) if field in _MAPS_OF_NUMBERS else _read(written)
    if not _is_scalar(written):
        return _read(written, name, in_pod=in_pod or name == "template")
    # A pod's volumes have `items` too, which are not variables.
    if field in ("items", "vars") and not in_pod:
        return _text(written)
    value = _read(written)
    if value is not None and (field in _MAPS_OF_TEXT or name in _TEXT):
        return _text(written)
    if in_pod and field == "options":  # a flexVolume's, which are text
        return value
    if name in _BOOLEANS and isinstance(value, str):
        return {"true": True, "false": False}.get(value.lower(), value)
    return _number(written) if name in _NUMBERS or (field, name) == ("gang", "size") else value


def _number(written: object) -> Any:
    """Read digits as a decimal number, although YAML takes 010 for the octal number 8."""
    text = written.text if isinstance(written, Unquoted) else written
    if isinstance(text, str) and re.fullmatch(r" *[-+]?[0-9]{1,18}(\.[0-9]{1,18})? *", text):
        return float(text) if "." in text else int(text)
    return _read(written)


def _is_scalar(written: object) -> bool:
    return not isinstance(written, list | dict)


def _text(written: object) -> Any:
    return written.text if isinstance(written, Unquoted) else as_text(written)


def with_quoted_values(spec: dict[str, Any]) -> dict[str, Any]:
    """Return a stored Job's spec in a form that can be submitted as a new Job.

    A stored Job may have numbers and booleans in its items, labels and annotations, which the CRD refuses in
    a new Job. Each is replaced by the text that a task receives for it.
    """
    spec = dict(spec)
    if isinstance(items := spec.get("items"), list):
        spec["items"] = [*map(_quoted, items)]
    match spec:
        case {"template": {"metadata": dict() as metadata} as template}:
            quoted = {part: _quoted(metadata[part]) for part in ("labels", "annotations") if part in metadata}
            spec["template"] = {**template, "metadata": {**metadata, **quoted}}
    return spec


def _quoted(values: object) -> object:
    return {name: as_text(each) for name, each in values.items()} if isinstance(values, dict) else values
