"""`from kuntur import Client`."""

import asyncio
import re
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import pytest

from kuntur import Client, UserError
from kuntur.api.names import API_VERSION
from tests.client.test_running import shell
from tests.cluster import eventually
from tests.manifests import nesting, step, workflow
from tests.stories import ROOT


@pytest.fixture
def client(laptop, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("KUBECONFIG", str(laptop.cluster.kubeconfig))
    return Client()


def manifest(name, **spec):
    return {"apiVersion": API_VERSION, "kind": "Job", "metadata": {"name": name}, "spec": spec}


def test_importing_kuntur_imports_nothing_else():
    script = "import sys, kuntur; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert [name for name in loaded.split() if name.startswith(("kuntur", "asyncio"))] == ["kuntur"]


@pytest.mark.live
def test_the_first_example_of_the_manual(client, capsys):
    Path("data").mkdir()
    Path("data/a.csv").write_text("a")
    Path("fit.py").write_text("import shutil, sys; shutil.copy(sys.argv[1], sys.argv[1] + '.fit')")
    exec(re.findall(r"```python\n(.*?)```", (ROOT / "docs" / "python.md").read_text(), re.S)[0], {})
    assert Path("results/data/a.csv.fit").read_text() == "a"
    assert "a.csv.fit" in capsys.readouterr().out


@pytest.mark.live
def test_a_failure_is_a_status_and_works_inside_a_running_event_loop(client):
    async def notebook_cell():
        job = client.run(["sh", "-c", "echo code {N}; exit {N}"], grid={"N": [0, 7]}, time=timedelta(hours=1))
        return job, job.wait(60)

    job, status = asyncio.run(notebook_cell())
    assert (status.ok, status.ended, status.succeeded, status.failed_indexes) == (False, True, 1, (1,))
    assert status.failures[0].exit_code == 7
    assert (job.logs(), job.logs(0)) == ("code 7\n", "code 0\n")
    assert client.job(job.name).status() == status


@pytest.mark.live
def test_hold_release_and_remove_act_only_on_the_job_that_was_submitted(client):
    written = manifest("work", template=shell("sleep 600"))
    job = client.submit(written)
    assert written == manifest("work", template=shell("sleep 600"))
    job.hold()
    with pytest.raises(TimeoutError):
        job.wait(0.2)
    eventually(lambda: job.status().phase == "Held")
    job.release()
    eventually(lambda: job.status().phase == "Running")
    assert [each.name for each in client.jobs()] == ["work"]
    job.remove()
    assert job.wait(60).phase == "Removed"

    successor = client.submit(manifest("work", suspend=True, template=shell("true")))
    job.remove()
    for call in (job.release, job.logs, job.fetch):
        with pytest.raises(UserError, match="Job work has been removed"):
            call()
    assert not successor.status().ended


@pytest.mark.live
def test_mistakes_raise_and_submit_nothing(client):
    with pytest.raises(UserError, match="a list of words"):
        client.run("python fit.py")
    with pytest.raises(UserError, match="there would be no tasks"):
        client.run(["cat", "{}"], each=Path().glob("*.csv"))
    with pytest.raises(UserError, match=r"Job bad: spec\.count"):
        client.submit_all(
            manifest("good", template=shell("true")), manifest("bad", count=0, template=shell("true"))
        )
    assert client.jobs() == []


@pytest.mark.live
def test_one_task_is_cancelled_by_its_number_and_a_fetch_knows_the_home_folder(client, tmp_path, monkeypatch):
    job = client.run(["sh", "-c", "test {} = 1 && exec sleep 600; touch out"], count=2)
    job.cancel(1)
    assert job.wait(60).failed_indexes == (1,)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert job.fetch("~/results").written == [tmp_path / "home" / "results" / "out"]


@pytest.mark.live
def test_the_steps_of_a_nested_workflow_are_found_and_named_as_commands_take_them(client):
    inner = nesting("fit", step("first", pod=shell("echo fitted")))
    flow = client.submit(
        workflow("flow", inner, step("last", "fit", pod=shell("sleep 600")), namespace=client.namespace)
    )
    eventually(lambda: flow.status().succeeded, timeout=60)
    nested = client.job("flow/fit")
    assert nested.logs(step="first") == flow.logs(step="fit.first") == "fitted\n"
    for work, advice in ((flow, "write flow/STEP"), (nested, "write flow/fit.STEP")):
        with pytest.raises(UserError, match=advice):
            work.tasks()
    with pytest.raises(UserError, match="has no steps"):
        client.job("flow/fit.first").logs(step="first")
