import json
import sys

import pytest
import yaml

from kuntur.cli.main import main
from tests.manifests import config_map, job, machine, nodes, policy, scenario, template
from tests.stories import ROOT

SECOND_BATCH = ROOT / "examples" / "scenarios" / "second-batch.yaml"
POOL = scenario(nodes())


@pytest.fixture
def simulate(tmp_path, monkeypatch, capsys):
    def run(content, *options):
        if isinstance(content, list):
            content = yaml.safe_dump_all(content)
        (tmp_path / "in.yaml").write_bytes(content.encode() if isinstance(content, str) else content)
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(sys, "argv", ["kuntur", "simulate", "in.yaml", *options])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


def test_events_and_the_summary(simulate, tmp_path):
    code, out, _ = simulate(SECOND_BATCH.read_text(), "--events", "events", "-o", "json")

    events = [json.loads(line) for line in (tmp_path / "events").read_text().splitlines()]
    assert (code, len(events)) == (0, 320)
    start = {"time": 0.0, "event": "start", "namespace": "lab", "job": "a", "index": 0, "machine": "farm-0"}
    assert (events[0], events[10]) == (start, {**start, "time": 600.0, "event": "finish", "exitCode": 0})
    summary = json.loads(out)
    assert (summary["endTime"], summary["tasks"]["succeeded"]) == (9600, 160)
    assert summary["submitters"][0]["usageSeconds"] == 160 * 600
    assert summary["cycles"]["count"] >= 17
    assert summary["cycles"]["cpuSeconds"] > 0


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: ("---\n\n" + text.replace("---\n", "---\n\n---\n") + "\n---\n").encode(),
        lambda text: (
            text.replace("10m", "10M").replace("  count: 30", "  count: 30\n  rank: 0\n  user:").encode()
        ),
    ],
)
def test_a_file_as_people_save_it_gives_the_same_events(simulate, tmp_path, save):
    simulate(SECOND_BATCH.read_text(), "--events", "clean")
    assert simulate(save(SECOND_BATCH.read_text()), "--events", "other")[0] == 0
    assert (tmp_path / "other").read_text() == (tmp_path / "clean").read_text()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no document of kind Scenario"),
        ("just words", "in.yaml:1: not a manifest"),
        ("a: 1\n\tb: 2", r"in.yaml:2: found a tab character that violates indentation, near 'a: 1\n\tb: 2'"),
        ("a: 1\nb: 2\na: 3", "in.yaml:3: a is set twice"),
        ("requirements: !Preemptible", "put the value in quotes"),
        (b"caf\xe9: 1", "not YAML in UTF-8"),
        (yaml.safe_dump(POOL).replace("1d", "18:00"), "'18:00' is not a duration"),
        ([POOL, POOL], "the same object as at in.yaml:1"),
        ([scenario(nodes(count=10**9))], "spec.nodes[0].count"),
        ([scenario(nodes(), nodes())], "two nodes are named farm"),
        ([scenario(nodes(), events=[{"at": 0, "machine": "x", "ready": False}])], "names x"),
        ([POOL, machine("fram")], "Machine fram is not among"),
        ([POOL, job("a", cuont=2)], "Job a: spec.cuont: unknown field"),
        ([POOL, job("a", at="noon")], "sim.kuntur.dev/submit-at"),
        ([POOL, job("a"), job("a", count=2, at=5)], "spec.count cannot differ"),
        ([POOL, {**job("a"), "apiVersion": "batch/v1"}], "not batch/v1"),
        ([POOL, policy(machineClasses=[{"name": "a", "spec": {"start": "("}}])], "spec.start: column 2"),
    ],
)
def test_bad_input_is_one_line_with_the_cause(simulate, content, cause):
    code, out, err = simulate(content)
    (line,) = err.splitlines()
    assert (code, out) == (1, "")
    assert cause in line


def test_every_mistake_is_listed_at_once(simulate):
    _, _, err = simulate([POOL, job("a", count=0), job("b", retries=-1, maxRuntime="x")])
    assert len(err.splitlines()) == 3


def test_the_input_is_never_overwritten(simulate, tmp_path):
    assert "would overwrite" in simulate([POOL], "--events", "in.yaml")[2]
    assert "No such file" in simulate([POOL], "--events", "no/where")[2]


def test_a_job_that_a_cluster_would_hold_is_held_and_the_rest_run(simulate):
    code, out, err = simulate(
        [
            POOL,
            job("bad", template("\x1b[31m")),
            job("listed", itemsFrom=[{"name": "rows"}]),
            config_map("rows", {"a": "{}\n{}"}),
            {"apiVersion": "v1", "kind": "ResourceQuota"},
        ]
    )
    rows = [line.split()[:5] for line in out.splitlines()[1:3]]
    assert (code, rows) == (
        0,
        [["lab/bad", "Held", "1", "0", "0"], ["lab/listed", "Succeeded", "0", "0", "2"]],
    )
    assert "is not a duration" in out
    assert "\x1b" not in out
    assert "a ResourceQuota has no effect" in err
