"""The manual's manifests are valid, and its links lead somewhere."""

import re

import pytest

from kuntur.api.job import JobSpec
from kuntur.api.machine import MachineSpec
from kuntur.api.policy import PolicySpec
from kuntur.simulator.documents import read_documents
from kuntur.simulator.scenario import Scenario
from tests.manifests import nodes, scenario
from tests.stories import ROOT, run

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def manifests_in(page, folder):
    (folder / "shown.yaml").write_text("---\n".join(re.findall(r"```yaml\n(.*?)```", page.read_text(), re.S)))
    return [document.body for document in read_documents(folder / "shown.yaml")]


def test_the_readmes_job_runs(tmp_path):
    story = run(scenario(nodes(cpu=50, memory="8Gi")), *manifests_in(PAGES[0], tmp_path))
    assert len(story.job("sweep", "default").tasks.succeeded) == 1000


def test_every_manifest_shown_is_valid(tmp_path):
    models = {"Job": JobSpec, "Machine": MachineSpec, "Policy": PolicySpec, "Scenario": Scenario}
    shown = [body for page in PAGES for body in manifests_in(page, tmp_path) if body["kind"] in models]
    assert len(shown) >= 3
    for body in shown:
        spec = models[body["kind"]].model_validate(body["spec"])
        assert body["kind"] != "Job" or list(spec.problems()) == []


@pytest.mark.parametrize("model", [JobSpec, MachineSpec, PolicySpec])
def test_every_field_is_in_the_reference(model):
    words = set(re.findall(r"\w+", (ROOT / "docs" / "resources.md").read_text()))
    assert {field.alias for field in model.model_fields.values()} <= words


def test_links_lead_somewhere():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text()):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_how_tos_show_the_examples_that_the_tests_run():
    for page, folder in (("legacy-hosts", "legacy-host"), ("lending-desktops", "lent-desktops")):
        shown = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / f"{page}.md").read_text(), re.S)
        assert shown
        assert set(shown) <= {each.read_text() for each in (ROOT / "examples" / folder).iterdir()}


def test_the_desktops_of_the_how_to_take_the_long_job_at_the_weekend():
    files = sorted((ROOT / "examples" / "lent-desktops").iterdir())
    story = run(*(document.body for each in files for document in read_documents(each)))

    friday_evening = (4 * 24 + 9) * 3600
    assert story.of("start", "time") == [friday_evening] * 10 + [friday_evening + 20 * 3600] * 10
    assert story.job("render", "default").phase == "Succeeded"
