"""What `kuntur run` makes of its options, seen through --dry-run without a cluster."""

import json
from pathlib import Path

import pytest
import yaml

from kuntur.api.fields.items import expand
from tests.cli.terminal import Terminal

ODD_NAMES = ["a b.csv", "it's.csv", 'q"uote.csv', "ñandú.csv", "$(HOME).csv", "$$.csv", "{}.csv", "[x].csv"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "here" / "data" / "nested").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "here")
    for name in ODD_NAMES:
        Path("data", name).write_text(name)
    Path("fit.py").write_text("")


def run(*arguments, **options):
    return Terminal()("run", "--image", "busybox", "--dry-run", *arguments, **options)


def spec_of(*arguments, **options):
    return [*yaml.safe_load_all(run(*arguments, **options).out)][-1]["spec"]


def container_of(spec):
    return spec["template"]["spec"]["containers"][0]


def commands_of(spec):
    """Each task's command, as the kubelet would expand it."""
    items = spec.get("items") or [{"KUNTUR_INDEX": str(index)} for index in range(spec["count"])]
    return [[expand(word, item) for word in container_of(spec)["command"]] for item in items]


@pytest.mark.parametrize(
    ("typed", "meant"),
    [("2G", "2Gi"), ("2GB", "2Gi"), ("2Gi", "2Gi"), ("2 gib", "2Gi"), ("1.5g", "1536Mi"), ("512m", "512Mi")],
)
def test_memory_is_both_requested_and_the_limit(typed, meant):
    resources = container_of(spec_of("--memory", typed, "--", "true"))["resources"]
    assert resources == {"requests": {"cpu": "1", "memory": meant}, "limits": {"memory": meant}}


def test_memory_may_grow():
    spec = spec_of("--memory", "2G", "--grow-memory", "64GB", "--", "true")
    assert spec["growMemory"] == {"factor": 2, "max": "64Gi"}


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("1h", "1h"),
        ("90M", "1h30m"),
        ("1:30:00", "1h30m"),
        ("48:00:00", "2d"),
        ("30:15", "30m15s"),
        ("2-12", "2d12h"),
        ("1-00:30", "1d30m"),
        ("1-02:03:04", "1d2h3m4s"),
    ],
)
def test_time_is_read_as_kuntur_or_slurm_writes_it(typed, meant):
    assert spec_of("--time", typed, "--", "true")["maxRuntime"] == meant


def test_each_file_gets_a_task_whose_argument_is_its_exact_path():
    spec = spec_of("--each", "data/*", "--input", "./fit.py", "--output", "{}.out", "--", "fit", "--in={}")
    assert commands_of(spec) == [["fit", f"--in=data/{name}"] for name in sorted(ODD_NAMES)]
    assert spec["inputs"] == [{"path": "fit.py"}, {"path": "$(ITEM)"}]
    assert spec["outputs"] == [{"path": "$(ITEM).out"}]


def test_a_pattern_that_matches_only_folders_gives_each_a_task():
    assert commands_of(spec_of("--each", "data/*/", "--", "ls", "{}")) == [["ls", "data/nested"]]


def test_files_outside_the_current_folder_keep_their_last_common_folder(tmp_path, monkeypatch):
    monkeypatch.chdir("data/nested")
    spec = spec_of("--each", "../a*.csv", "--", "fit", "{}")
    assert commands_of(spec) == [["fit", "data/a b.csv"]]
    assert spec["inputs"] == [{"path": f"{tmp_path}/here/$(ITEM)", "to": "$(ITEM)"}]


@pytest.mark.parametrize(
    "saved", [b"a 1\nNO\n007", b"\xef\xbb\xbfa 1\r\n\r\nNO\r\n007\r\n \r\n", b"a 1 \rNO  \r007\r"]
)
def test_lines_are_the_same_however_the_file_was_saved(saved):
    Path("lines").write_bytes(saved)
    assert commands_of(spec_of("--each-line", "lines", "--", "{}")) == [["a 1"], ["NO"], ["007"]]


def test_a_grid_crosses_its_variables_with_each_other_and_with_the_count():
    spec = spec_of("--count", 2, "--grid", "A=0.10, x", "--grid", "B=1,2", "--", "{}/{A}/{B}")
    assert [word for [word] in commands_of(spec)] == [
        f"{repeat}/{a}/{b}" for repeat in "01" for a in ("0.10", "x") for b in "12"
    ]


@pytest.mark.parametrize(
    ("options", "typed", "meant"),
    [
        ((), "d = {}", "d = {}"),
        ((), "echo $$ $(KUNTUR_INDEX) $", "echo $$ $(KUNTUR_INDEX) $"),
        (("--count", 1), "{}:${}:{{}}:{other}", "0:$0:{}:{other}"),
        (("--grid", "K=v"), "{K} ${K} $K {{K}} {print $1} {}", "v ${K} $K {K} {print $1} {}"),
    ],
)
def test_only_the_placeholders_in_use_are_replaced(options, typed, meant):
    assert commands_of(spec_of(*options, "--", typed)) == [[meant]]


def test_many_items_go_into_config_maps():
    lines = [f"{number:0100}" for number in range(10_000)]
    *maps, job = yaml.load_all(
        run("--each-line", "-", "--", "{}", stdin="\n".join(lines)).out, yaml.CSafeLoader
    )
    assert job["spec"]["itemsFrom"] == [{"name": each["metadata"]["name"]} for each in maps]
    assert len(maps) == 2
    stored = "".join(each["data"]["items.jsonl"] for each in maps).splitlines()
    assert [json.loads(line)["ITEM"] for line in stored] == lines


def test_gpus_volumes_secrets_and_variables(monkeypatch):
    monkeypatch.setenv("MINE", "a=$(B)")
    options = "--gpus 2 --cpus 0.5 --volume data:/in:ro --volume data:/out --secret keys --env A=1 --env MINE"
    spec = spec_of(*options.split(), "--", "true")
    container = container_of(spec)
    assert container["resources"]["requests"] == {"cpu": "500m", "nvidia.com/gpu": "2"}
    assert container["resources"]["limits"] == {"nvidia.com/gpu": "2"}
    assert container["envFrom"] == [{"secretRef": {"name": "keys"}}]
    assert {each["name"]: expand(each["value"], {"B": ""}) for each in container["env"]} == {
        "A": "1",
        "MINE": "a=$(B)",
    }
    volumes = {each.pop("name"): each for each in spec["template"]["spec"]["volumes"]}
    claim = {"persistentVolumeClaim": {"claimName": "data"}}
    assert [
        (each["mountPath"], volumes[each["name"]], "readOnly" in each) for each in container["volumeMounts"]
    ] == [
        ("/in", claim, True),
        ("/out", claim, False),
        ("/dev/shm", {"emptyDir": {"medium": "Memory"}}, False),
    ]


def test_options_after_the_program_are_the_programs():
    assert commands_of(spec_of("ls", "--count", "-h")) == [["ls", "--count", "-h"]]
    assert commands_of(spec_of("--", "git", "log", "--", "x")) == [["git", "log", "--", "x"]]


def test_a_script_that_is_not_sent_gets_a_warning():
    assert "add --input fit.py" in run("--", "python", "fit.py").err
    assert run("--input", ".", "--", "python", "fit.py", "x" * 5000).err == ""


def test_a_file_that_an_item_names_gets_a_warning_unless_it_is_sent():
    Path("names").write_text("a b\n")
    command = ("--each-line", "names", "--", "cat", "data/{}.csv")
    assert "data/a b.csv, which is not sent; to send it, add --input 'data/{}.csv'" in run(*command).err
    assert run("--input", "data/{}.csv", *command).err == ""
    assert run("--each", "data/*.csv", "--", "cat", "{}").err == ""


@pytest.mark.parametrize(
    ("arguments", "warning"),
    [
        (("--", "echo hi > out"), "write sh -c 'echo hi > out'"),
        (("--grid", "K=1", "--", "echo", "{}"), "{} stays as it is"),
        (("--grid", "RATE=1", "--", "fit", "--rate={rate}"), "is written {RATE}"),
        (("--grid", "K=1", "--", "sh", "-c", "echo {K} ${k} {other} {}"), None),
        (("--", "/opt/my tools/fit"), None),
        (("--count", "2", "--output", "o-$KUNTUR_INDEX", "--", "fit"), "stays as it is; write {}"),
        (("--grid", "K=1", "--output", "o-${K}", "--", "fit"), "$K stays as it is; write {K}"),
        (("--grid", "K=1", "--output", "$5-{K}", "--", "fit"), None),
    ],
)
def test_a_command_that_is_probably_mistyped_gets_a_warning(arguments, warning):
    told = run(*arguments).err
    assert warning in told if warning else not told


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--memory 4096", "--memory: 4096 is less than 1Mi; a bare number is bytes, so write 4096M or 4096G"),
        ("--memory lots", "--memory: 'lots' is not an amount"),
        ("--grow-memory 8G", "--grow-memory: give --memory too"),
        ("--memory 2G --grow-memory 1G", "--grow-memory: 1Gi is less than the 2Gi"),
        ("--cpus 0", "--cpus: a task needs more"),
        ("--time 30", "write 30m or 30s"),
        ("--time 0:00", "--time: it must be at least"),
        ("--time soon", "--time: 'soon' is not a duration"),
        ("--name My_Job", "--name: "),
        ("--requirements Memory>", "--requirements: "),
        ("--retries 5000", "--retries: "),
        ("--each data/*.tsv", "nothing matches data/*.tsv"),
        ("--each a.csv b.csv", "b.csv stands before --"),
        ("--each data/* --count 2", "only one of"),
        ("--each-line absent", "absent: No such file"),
        ("--input absent", "there is no file or folder absent"),
        ("--input ..", "is not inside the current folder"),
        ("--output /etc/passwd", "is not inside the current folder"),
        ("--output results/*.txt", "results/*.txt is a pattern"),
        ("--input *.py", "it takes no pattern"),
        ("--grid K", "lacks a value"),
        ("--grid K=1 --grid K=2", "K is given twice"),
        ("--grid K=1 --env K=2", "K has another value for each task"),
        ("--grid 1K=1", "cannot name an environment variable"),
        ("--grid K=1,2 --count 600000", "at most 1,000,000 tasks"),
        ("--volume scratch", "like scratch:/work"),
        ("-it --count 2", "one task"),
    ],
)
def test_a_mistake_is_named(arguments, cause):
    assert cause in run(*arguments.split(), "--", "true", code=1).err


def test_the_printed_manifest_can_be_submitted():
    Path("job.yaml").write_text(run("--each", "data/*.csv", "--", "cat", "{}").out)
    assert Terminal()("submit", "--dry-run", "job.yaml").out == Path("job.yaml").read_text()


def test_nodes_make_a_gang_whose_members_each_get_the_resources():
    spec = spec_of("--nodes", "4", "--gpus", "8", "--topology", "rack", "--prefer-topology", "switch", "true")
    topology = {"required": "rack", "preferred": "switch"}
    assert (spec["count"], spec["gang"]) == (4, {"size": 4, "onePerMachine": True, "topology": topology})
    assert container_of(spec)["resources"]["limits"] == {"nvidia.com/gpu": "8"}
    assert spec_of("--nodes", "1", "true")["gang"] == {"size": 1, "onePerMachine": True}


@pytest.mark.parametrize(
    ("sweep", "word", "values"),
    [(("--count", "3"), "{}", "012"), (("--grid", "K=a,b"), "{K}", "ab"), (("--each-line", "-"), "{}", "xy")],
)
def test_a_sweep_with_nodes_has_a_gang_for_each_value(sweep, word, values):
    spec = spec_of("--nodes", "2", *sweep, "--", "echo", word, stdin="x\ny\n")
    assert commands_of(spec) == [["echo", value] for value in values for _ in range(2)]
    assert spec["gang"]["size"] == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (("--nodes", "2049"), "--nodes: it must be between 1 and 2,048"),
        (("--nodes", "2", "--count", "500001"), "at most 1,000,000 tasks"),
        (("--nodes", "2", "-it"), "an interactive Job has one task"),
        (("--topology", "rack"), "--topology: give --nodes too"),
        (("--nodes", "2", "--prefer-topology", "rack=7"), "--prefer-topology: must be the key of a label"),
        (("--nodes", "2", "--topology", ""), "--topology: must be the key of a label"),
    ],
)
def test_a_gang_that_cannot_be_made_is_refused(options, cause):
    assert cause in run(*options, "--", "true", code=1).err
