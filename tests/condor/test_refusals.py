"""Bad input: every cause at once, each with its file and line."""

import contextlib
import os
import random

import pytest

from kuntur.errors import UserError
from tests.condor.desk import EXAMPLES

SUBMIT_MISTAKES = [
    ("universe = parallel", "universe: a parallel job needs a machine_count"),
    ("this is no statement", "expected `name = value`"),
    ("arguments = $$(Name)", "a task is fixed before it is matched"),
    ('environment = "A=\'1"', "environment: a single quote is not closed"),
    ("request_memory = lots", "request_memory: 'lots' is not a size"),
    ("request_cpus = -1", "request_cpus: '-1' is out of range"),
    ("request_disk = $INT(nothing)", "$INT(nothing): 'nothing' is not a number"),
    ("requirements = Memory >", "requirements: column"),
    ("max_retries = 5000", "max_retries: must be less than or equal to 1000"),
    ("container_image = tool.sif", "no .sif file"),
    ("use_scitokens = true", "tokens and keys are never copied"),
    ("transfer_input_files = osdf:///a/b", "URLs are not supported"),
    ("initialdir = runs", "needs --volume"),
    ("executable = absent.sh", "absent.sh is missing"),
    ("include command : touch ran", "runs no command"),
    ("include : touch ran |", "runs no command"),
    ("include : absent", "cannot read absent"),
    ("endif", "has no `if`"),
    ("queue x from touch ran |", "runs no command"),
    ("queue x from absent", "cannot read absent"),
    ("request_gpus = 1 # one", "a comment needs a line of its own"),
    ("queue 2 # twice", "a comment needs a line of its own"),
    ("docker_network_type = none", "every pod has a network"),
    ("should_transfer_files = perhaps", "is not one of YES, NO, IF_NEEDED"),
    ("queue -1", "is not a count"),
    ("queue x in [::0] (a)", "must be positive"),
]
DAG_MISTAKES = [
    ("JOB a a.sub", "already a node"),
    ("JOB b absent.sub", "cannot read absent.sub"),
    ("JOB c", "write JOB name file"),
    ("SCRIPT BEFORE a touch ran", "write SCRIPT [DEFER"),
    ("SUBDAG EXTERNAL inner inner.dag", "inner.dag: No such file"),
    ("ABORT-DAG-ON end 3", "the FINAL node end cannot abort"),
    ("RETRY a 3 UNLESS-EXIT 256", "write RETRY node count [UNLESS-EXIT code]"),
    ("RETRY a often", "write RETRY node count"),
    ("VARS a x=1", 'write VARS node name="value"'),
    ('VARS A x="1"', "'A' is not a node"),
    ("PARENT inner CHILD nobody", "'nobody' is not a node"),
    ("PARENT a", "write PARENT"),
    ("PARENT a CHILD a", "cycle: a → a"),
    ("PARENT a CHILD end", "FINAL node end"),
    ("FINAL end2 a.sub", "at most one FINAL"),
    ("SPLICE s flow.dag", "cycle: flow.dag → flow.dag"),
    ("INCLUDE flow.dag", "cycle: flow.dag → flow.dag"),
    ("JOB e a.sub # the last", "a comment needs a line of its own"),
    ("JBO d a.sub", "'JBO' is not a DAG command"),
]


def check(causes, file, mistakes, first_line):
    assert len(causes) == len(mistakes)
    for number, (found, (_, expected)) in enumerate(zip(causes, mistakes, strict=True), first_line):
        assert found.startswith(f"{file}:{number}: ")
        assert expected in found


def test_every_mistake_of_a_submit_file_is_named_once(desk, monkeypatch):
    monkeypatch.chdir(desk.folder)
    text = "\n".join(line for line, _ in SUBMIT_MISTAKES)

    check(desk.causes(desk.submit, f"{text}\nqueue 1000000", image=None), "job.sub", SUBMIT_MISTAKES, 1)
    assert not (desk.folder / "ran").exists()


def test_every_mistake_of_a_dag_is_named_once(desk):
    text = "\n".join(line for line, _ in DAG_MISTAKES)

    check(desk.causes(desk.dag, f"JOB a a.sub\nFINAL end a.sub\n{text}"), "flow.dag", DAG_MISTAKES, 3)


LONG_TEST = " || ".join(["ExitCode == 3"] * 300)
TOO_MUCH_FOR_A_JOB = {
    "path": (f"output = {'a/' * 2500}out", "outputs[1].to: String should have at most 4096 characters"),
    "memory": (
        "request_memory = 1G\nretry_request_memory = 5000000T",
        "retry_request_memory: 5000000Ti is out",
    ),
    "expressions together": (
        f"max_retries = 2\nretry_until = {LONG_TEST}\non_exit_remove = {LONG_TEST}",
        "retry_until: together with max_retries, the expression is longer than 8192 bytes",
    ),
    "jar": ("universe = java\narguments = Main\njar_files = https://example.org/jars/", "names a folder"),
}


@pytest.mark.parametrize(("lines", "expected"), TOO_MUCH_FOR_A_JOB.values(), ids=TOO_MUCH_FOR_A_JOB)
def test_what_no_job_can_hold_is_refused(desk, lines, expected):
    desk.spools = True

    assert any(expected in each for each in desk.causes(desk.submit, f"{lines}\nqueue"))


def test_a_bad_value_names_its_row_or_its_node(desk):
    desk.write("rows", "1GB\n\nmuch\n")
    desk.node_file("a.sub", "request_cpus = $(x)\nqueue")

    (by_row,) = desk.causes(desk.submit, "request_memory = $(m)\nqueue m from rows")
    (by_node,) = desk.causes(desk.dag, 'JOB a a.sub\nJOB b a.sub\nVARS b x="all"')
    assert by_row.startswith("job.sub:1: request_memory: 'much'")
    assert by_row.endswith("(for the row at rows:3)")
    assert by_node == "a.sub:4: request_cpus: 'all' is not a number (for node b)"


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("executable = /bin/true", "no queue statement"),
        ("# no executable\nqueue", "executable: none is set"),
        ("queue x matching *.none", "queues no task"),
        ("queue x in (\na", "no line `)`"),
        ("if true\nqueue", "no `endif`"),
        ('arguments = say "hi"\nqueue', "write a double quote as"),
        ('arguments = "\'$(Process)"\nqueue 1000000', "not closed"),
        ("environment = KUNTUR_INDEX=1\nqueue", "is Kuntur's"),
        ("a = $(b)\nb = $(a)\narguments = $(a)\nqueue", "cycle: arguments → a → b → a"),
        ('arguments = $EVAL("\\377")\nqueue', "is not UTF-8 text"),
        ("queue 1000001", "more than 1,000,000 tasks"),
        ("include : job.sub\nqueue", "cycle: job.sub → job.sub"),
        ("queue x from pipe", "not a plain file"),
        ("queue x from huge", "more than 128 MiB"),
        ("a = x\n" + "a = $(a)$(a)\n" * 20 + "queue", "grows past 64 KiB"),
        (
            "".join(f"m{n} = $(m{n + 1})$(m{n + 1})\n" for n in range(40)) + "m40 = x\nargs = $(m0)\nqueue",
            "grows past",
        ),
        (f"arguments = {'$(' * 3000}x{')' * 3000}\nqueue", "nested more than 50 deep"),
        ("+N = $(Process)\nqueue 1000000", "more than 5,000 ways"),
        (f"arguments = $RANDOM_CHOICE(a,b){'x' * 60000}\nqueue 1000000", "more than one import can hold"),
    ],
    ids=lambda value: value[:30],
)
def test_refusals(desk, text, cause):
    os.mkfifo(desk.folder / "pipe")
    os.truncate(desk.write("huge", ""), 2**30)

    assert any(cause in each for each in desk.causes(desk.submit, text))


def test_no_image_and_no_text(desk):
    assert "pass --image" in desk.causes(desk.submit, "queue", image=None)[0]
    assert "save the file as UTF-8" in desk.causes(desk.load, desk.write("wide", "queue".encode("utf-16")))[0]
    assert "cannot read" in desk.causes(desk.load, desk.folder / "absent")[0]


@pytest.mark.parametrize("line", ["SPLICE s{copy} {next}", "INCLUDE {next}", "include : {next}"])
def test_files_that_multiply_are_stopped(desk, line):
    for level in range(12):
        desk.write(str(level), "".join(f"{line.format(copy=n, next=level + 1)}\n" for n in range(9)))
    desk.write("12", {"S": "JOB a x NOOP", "I": "", "i": "a = 1"}[line[0]])

    assert "more than one import can hold" in desk.causes(desk.load, desk.folder / "0")[-1]


def test_a_dag_that_does_not_fold_far_enough(desk):
    text = "".join(f"JOB n{n} a.sub\nPRIORITY n{n} {n}\n" for n in range(5001))

    assert "5,001 steps" in desk.causes(desk.dag, text)[0]


def test_a_flood_of_causes_is_cut_short(desk):
    causes = desk.causes(desk.submit, "what\n" * 100_000)

    assert (len(causes), causes[-1]) == (101, "job.sub:101: stopped after 100 causes")


def test_damaged_files_import_or_are_refused(desk):
    dice, imported = random.Random(1), 0
    pieces = [
        *"$()\"'\\,=:{}[]|+-#\n 0",
        "$(",
        "$INT(",
        "1e999",
        "9" * 30,
        " in ",
        "queue ",
        "\0",
        "é",
        "@=",
        "٣",
    ]
    texts = {each.name: each.read_text() for each in sorted(EXAMPLES.iterdir())}
    for _ in range(int(os.environ.get("KUNTUR_CONDOR_DAMAGES", "400"))):
        name = dice.choice([*texts])
        text = texts[name]
        for _ in range(dice.randint(1, 3)):
            at = dice.randrange(len(text))
            text = text[:at] + dice.choice(pieces) + text[at + dice.choice((0, 0, 1, 4)) :]
        for each, clean in texts.items():
            desk.write(each, text if each == name else clean)
        with contextlib.suppress(UserError):
            desk.load(
                desk.folder / dice.choice((name, "diamond.dag")), volume=dice.choice((None, desk.volume))
            )
            imported += 1
    assert imported > 50
