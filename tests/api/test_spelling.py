"""Text that has no quotes keeps its spelling, in files, in `itemsFrom` and in a work source's reply."""

import json

import pytest

from kuntur.api.fields.documents import parse_documents
from kuntur.api.fields.items import config_map_lines, parse_line
from kuntur.api.policy import WorkSource
from kuntur.controller.work_sources import offers
from tests.cli.terminal import Terminal
from tests.manifests import config_map, job, nested

JSON_WORDS = ["3.10", "1e3", "1E+3", "-0", "-0.0", "89014103211118510720", "1e999", "9" * 5000, "true"]
YAML_WORDS = [*JSON_WORDS, "0042", "0x1F", "0x_", "1_000", "+5", ".5", ".inf", ".NaN", "NO", "Off", "TRUE"]
YAML_WORDS += ["NULL", "~", "=", "<<", "18:00", "2026-03-02"]
SOURCE = WorkSource(name="queue", url="https://queue.example", namespace="lab")

JOB = """\
apiVersion: kuntur.dev/v1alpha1
kind: Job
metadata: {name: 2024, labels: {release: 3.10}, annotations: {plate: 0042}}
spec:
  items: [{N: &two 02, ON: yes, EMPTY: }]
  retries: *two
  indexes: 00
  resumable: yes
  dataClasses: [007]
  attributes: {value: 1, args: [2]}
  template:
    metadata: {labels: {country: NO}}
    spec:
      nodeSelector: {rack: 010}
      volumes:
      - {name: files, configMap: {name: 2024, items: [{key: 1.10, path: 1.10, mode: 0644}]}}
      containers:
      - name: main
        image: busybox
        args: [--at, 18:00, 010, off]
        env: [{name: RATE, value: 1.50}]
        ports: [{containerPort: 80}]
"""


def read(text):
    (document,) = parse_documents(text.encode(), "in.yaml")
    return document.body


@pytest.mark.parametrize("word", YAML_WORDS, ids=lambda word: word[:20])
def test_items_and_vars_in_a_file(word):
    values = f"{{A: {word}}}"
    spec = f"{{items: [{values}]}}"
    flow = f"{{steps: [{{vars: {values}, job: {spec}}}], templates: {{template: {spec}}}}}"
    listed = read(f"kind: List\nitems: [{{spec: {spec}}}, {{spec: {flow}}}]")["items"]

    typed = {"items": [{"A": word}]}
    assert listed[0]["spec"] == typed
    assert listed[1]["spec"] == {
        "steps": [{"vars": {"A": word}, "job": typed}],
        "templates": {"template": typed},
    }


def test_submit_keeps_the_spelling_of_text_and_the_value_of_the_rest():
    (body,) = Terminal()("submit", "-", "--dry-run", "-o", "json", stdin=JOB).json["items"]

    assert body["metadata"] == {
        "name": "2024",
        "labels": {"release": "3.10"},
        "annotations": {"plate": "0042"},
    }
    pod = body["spec"].pop("template")
    assert body["spec"] == {
        "items": [{"N": "02", "ON": "yes", "EMPTY": ""}],
        "retries": 2,
        "indexes": "00",
        "resumable": True,
        "dataClasses": ["007"],
        "attributes": {"value": 1, "args": [2]},
    }
    assert (pod["metadata"]["labels"], pod["spec"]["nodeSelector"]) == ({"country": "NO"}, {"rack": "010"})
    assert pod["spec"]["volumes"][0]["configMap"]["items"] == [{"key": "1.10", "path": "1.10", "mode": 0o644}]
    (container,) = pod["spec"]["containers"]
    assert container["args"] == ["--at", "18:00", "010", "off"]
    assert (container["env"][0]["value"], container["ports"]) == ("1.50", [{"containerPort": 80}])


def test_a_step_whose_name_looks_like_a_number_can_be_named_anywhere():
    step = read("{name: 02, after: [01], afterEach: [01], job: {inputs: [{step: 01, to: 2024}]}}")

    inputs = [{"step": "01", "to": "2024"}]
    assert step == {"name": "02", "after": ["01"], "afterEach": ["01"], "job": {"inputs": inputs}}


@pytest.mark.parametrize("word", JSON_WORDS, ids=lambda word: word[:20])
def test_items_in_json(word):
    (line,) = config_map_lines(config_map("items", {"items": f'{{"A": {word}}}\r\n'}), "items", None)
    assert parse_line(line) == {"A": word}

    reply = json.dumps(job("a", items=[{"A": "WORD"}], retries=2)).replace('"WORD"', word)
    spec = offers.build_job(SOURCE, offers.read_reply(reply.encode()))["spec"]
    assert (spec["items"], spec["retries"]) == ([{"A": word}], 2)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"A": 0042}', "line 1, column 8: not JSON"),
        ('{"A": NaN}', "line 1: not JSON: put NaN in quotes"),
        ('{"A": "\\ud800"}', "line 1: the value of A has a character"),
        ('{"A": ' + "[" * 100_000, "line 1: it is nested too deeply"),
    ],
    ids=lambda each: each[:20],
)
def test_a_line_that_is_no_item_is_named(line, cause):
    with pytest.raises(ValueError, match=cause):
        config_map_lines(config_map("items", {"items": line}), "items", None)


@pytest.mark.parametrize("reply", [b'{"jobs": ["\\ud800"]}', b"[" * 100_000], ids=["surrogate", "deep"])
def test_a_reply_that_could_not_be_passed_on_is_refused(reply):
    with pytest.raises(ValueError, match=r"surrogates|Expecting"):
        offers.read_reply(reply)


@pytest.mark.parametrize("levels", [33, 500])
def test_a_source_has_a_job_that_is_nested_too_deeply_rejected(levels):
    offered = offers.read_reply(json.dumps(job("a", attributes=nested(levels))).encode())
    with pytest.raises(ValueError, match="it is nested more than"):
        offers.build_job(SOURCE, offered)


def test_a_count_with_a_leading_zero_is_decimal_but_a_mode_is_octal():
    text = JOB.replace("retries: *two", "retries: 010\n  concurrencyLimits: {matlab: 012}")
    spec = read(text)["spec"]
    assert (spec["retries"], spec["concurrencyLimits"]) == (10, {"matlab": 12})
    assert spec["template"]["spec"]["volumes"][0]["configMap"]["items"][0]["mode"] == 0o644
