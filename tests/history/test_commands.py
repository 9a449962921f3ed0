"""`kuntur history` and `kuntur usage`, and the operator's options."""

import csv
import io
import json
import shlex
import subprocess
import sys
import time

import pytest
import yaml

from kuntur.cli.main import main
from kuntur.history.writing import Writer
from kuntur.sandbox.folder import Folder
from tests.history.postgres import PASSWORD
from tests.history.rows import HOUR, NOON, attempt, finished

ROWS = [
    attempt("sweep", 0),
    attempt("sweep", 1, ended=NOON + 1, outcome="Evicted", exit_code=143, reason="Rank", machine="desk"),
    attempt(
        "fit", 2, ended=NOON + 2, user_name="ben", submitter="lab/ben", workflow="flow", step="b", gpus=2
    ),
    attempt("sweep", 3, ended=NOON + 24 * HOUR, namespace="art", group_name=None, cpu_millis=4000),
    finished("sweep"),
    finished("fit", ended=NOON + 2, outcome="Failed", reason="TasksFailed"),
]


@pytest.fixture
def kuntur(monkeypatch, capsys, tmp_path):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    monkeypatch.setenv("KUNTUR_HISTORY", f"sqlite:///{tmp_path}/history")
    monkeypatch.chdir(tmp_path)
    Writer(f"sqlite:///{tmp_path}/history").add(ROWS)

    def run(command):
        monkeypatch.setattr(sys, "argv", ["kuntur", *shlex.split(command)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


def words(table):
    return [" ".join(line.split()) for line in table.splitlines()]


def test_filters(kuntur, url):
    Writer(url).add(ROWS)
    for options, indexes in {
        "-A": [3, 2, 1, 0],
        "-n lab": [2, 1, 0],
        "sweep -n lab": [1, 0],
        "sweep -A --limit 2": [3, 1],
        "-A --index 0": [0],
        "-A --user ben": [2],
        "-A --submitter lab/ben": [2],
        "-A --group science --machine farm-0": [2, 0],
        "-A --outcome evicted": [1],
        "-A --workflow flow": [2],
        "kjob/sweep -n lab": [1, 0],
        "kjob/flow -n lab": [],
        "kflow/flow -n lab": [2],
        "kflow/sweep -n lab": [],
        "flow -n lab": [2],
        "flow --workflow other -n lab": [],
        "fit --workflow flow -n lab": [2],
        "flow/ -n lab": [2],
        "flow/b -n lab": [2],
        "flow/a -n lab": [],
        "-A --from 2026-03-03": [3],
        "-A --from 2026-03-02T13:00:01+01:00 --to 2026-03-02T12:00:02": [1],
        "-n nowhere": [],
    }.items():
        _, out, _ = kuntur(f"history {options} -o json --history {url}")
        assert [row["index"] for row in json.loads(out)] == indexes, options


def test_a_duration_counts_back_from_now(kuntur):
    now = int(time.time())
    Writer("sqlite:///history").add(
        [attempt("new", hours, ended=now - hours * HOUR) for hours in (1, 30, 60)]
    )
    assert [row["index"] for row in json.loads(kuntur("history new -A --from 2d --to 24h -o json")[1])] == [
        30
    ]


def test_the_tables(kuntur):
    assert words(kuntur("history sweep -n lab")[1]) == [
        "JOB INDEX ATTEMPT MACHINE ENDED RAN OUTCOME EXIT REASON",
        "sweep 1 0 desk 2026-03-02T12:00:01Z 1h Evicted 143 Rank",
        "sweep 0 0 farm-0 2026-03-02T12:00:00Z 1h Succeeded 0 -",
    ]
    assert words(kuntur("history fit -A -o wide")[1])[1].endswith("ben lab/ben science flow 1 8192Mi 2 -")
    assert words(kuntur("history --jobs -A --outcome failed")[1]) == [
        "NAMESPACE JOB ENDED TOOK OUTCOME TASKS SUCCEEDED FAILED EVICTIONS",
        "lab fit 2026-03-02T12:00:02Z 1h Failed 3 3 0 1",
    ]
    assert words(kuntur("usage")[1]) == [
        "GROUP USER ATTEMPTS CPU-HOURS GPU-HOURS MEMORY-HOURS RUNNING",
        "- ann 1 4.00 0.00 8.00 0",
        "science ann 2 2.00 0.00 16.00 0",
        "science ben 1 1.00 2.00 8.00 0",
    ]


def test_the_data_formats_agree(kuntur):
    for command in ("history -A", "history -A --jobs", "usage --by job"):
        rows = json.loads(kuntur(f"{command} -o json")[1])
        as_text = [{key: "" if value is None else str(value) for key, value in row.items()} for row in rows]

        assert {"namespace", "job"} < rows[0].keys()
        assert yaml.safe_load(kuntur(f"{command} -o yaml")[1]) == rows
        assert list(csv.DictReader(io.StringIO(kuntur(f"{command} -o csv")[1]))) == as_text


def test_usage_for_a_period_as_csv(kuntur):
    command = "usage --from 2026-03-03 --to 2026-03-03T11:30 --by namespace,user -o csv"
    assert (
        kuntur(command)[1]
        == "namespace,user,attempts,cpuHours,gpuHours,memoryHours,running\nart,ann,1,2.0,0.0,4.0,0\n"
    )


def test_it_says_when_there_is_more_or_nothing(kuntur):
    assert "raise --limit" in kuntur("history -A --limit 3")[2]
    assert kuntur("history -A --limit 4")[2] == ""
    assert kuntur("history -n x") == (
        0,
        "",
        "kuntur: the history has none in the namespace 'x'; -A looks in all\n",
    )


def test_the_namespace_is_the_contexts_and_without_a_kubeconfig_all(kuntur, tmp_path):
    assert len(json.loads(kuntur("history -o json")[1])) == 4
    config = {
        "current-context": "here",
        "contexts": [{"name": "here", "context": {"cluster": "here", "namespace": "art"}}],
        "clusters": [{"name": "here", "cluster": {"server": "https://never-asked.invalid"}}],
    }
    (tmp_path / "kubeconfig").write_text(json.dumps(config))

    assert [row["namespace"] for row in json.loads(kuntur("history -o json")[1])] == ["art"]
    assert kuntur("history --context typo")[0] == 1


def test_users_text_stays_text(kuntur):
    log = ' @SUM(1),"x"\r\n[red]\x1b[2J\x9b'
    Writer("sqlite:///history").add([attempt("odd", user_name="=1+1", log_tail=log, exit_code=-1)])

    for output in ("wide", "json", "yaml", "csv"):
        assert kuntur(f"history odd -A -o {output}")[1].replace("\n", "").isprintable()
    assert "[red]\\x1b[2J" in kuntur("history odd -A -o wide")[1]
    assert json.loads(kuntur("history odd -A -o json")[1])[0]["logTail"] == log
    (row,) = csv.DictReader(io.StringIO(kuntur("history odd -A -o csv")[1]))
    assert (row["user"], row["logTail"][:10], row["exitCode"]) == ("'=1+1", "' @SUM(1),", "-1")
    assert "'=1+1," in kuntur("usage -o csv")[1]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("history --history ''", "kubeconfig"),
        ("history --history sqlite:///absent", "there is no such file"),
        ("usage --history sqlite:///empty", "no tables of Kuntur's"),
        ("usage --history sqlite:///letter", "not a database"),
        ("history --history sqlite://", "names no file"),
        ("history --history history.db", "cannot be read"),
        (f"history --history mysql://ann:{PASSWORD}@db.invalid/x", "PostgreSQL or SQLite only"),
        (f"history --history postgres://ann:{PASSWORD}/x", "cannot be read"),
        (f"operator --history postgres://ann:a@{PASSWORD}@db.invalid/x", "%40"),
        (f"usage --history postgres://db.invalid:5432/x?password=a@{PASSWORD}", "%40"),
        ("history --from yesterday", "--from cannot be 'yesterday'"),
        ("history --to 2026", "--to cannot be"),
        ("usage --from 0001-01-01T00:00+05:00", "--from cannot be"),
        ("usage --from 2026-03-02 --to 2026-03-02", "--to must be later"),
        ("usage --by group,colour", "--by cannot be 'colour'"),
        ("history --outcome lost", "choose among Succeeded, Failed, Retried"),
        ("history --jobs --machine desk", "do not go with --jobs"),
        ("operator --history-retention soon", "not a duration"),
        ("operator --history-retention 90", "at least 1h"),
        ("operator --history '' --history-retention 90d", "needs --history"),
    ],
)
def test_a_mistake_is_one_line(kuntur, tmp_path, command, cause):
    (tmp_path / "empty").touch()
    (tmp_path / "letter").write_text("Dear Ann, " * 100)

    code, out, err = kuntur(command)

    assert (code, out, err.count("\n")) == (1, "", 1)
    assert cause in err
    assert PASSWORD not in err
    assert not (tmp_path / "absent").exists()


def test_postgres_urls_and_their_failures_show_no_password(kuntur, postgres):
    url = postgres.new_database()
    Writer(url).add(ROWS)
    assert kuntur(f"usage --history '{url.replace('postgresql', 'postgres')}\n'") == kuntur("usage")

    for wrong, cause in {
        postgres.url("postgres", password=f"not-{PASSWORD}"): "password authentication failed",
        postgres.url(PASSWORD[::-1]): "does not exist",
        f"{url}?sslmode={PASSWORD}": "invalid sslmode",
        f"{url}?connect_timeout=soon": "connect_timeout",
    }.items():
        code, _, err = kuntur(f"usage --history {wrong}")
        assert (code, err.count("\n")) == (1, 1)
        assert cause in err
        assert PASSWORD not in err


def test_a_sandbox_in_any_folder_has_a_url(kuntur, tmp_path):
    folder = Folder(tmp_path / "50%20 off? #1")
    with folder.claimed():
        Writer(folder.history_url).add(ROWS)

    assert (folder.history / "history.sqlite").exists()
    assert kuntur(f"usage --history {folder.history_url}") == kuntur("usage")


def test_other_commands_and_an_operator_without_a_history_do_not_load_sqlalchemy():
    script = "import sys, kuntur.cli.main, kuntur.controller.main; sys.exit('sqlalchemy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
