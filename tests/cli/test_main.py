import os
import re
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.stories import ROOT

REFERENCE = (ROOT / "docs" / "commands.md").read_text()


def commands(offline):
    return re.findall(r"^  (\w+) ", offline("--help").out.partition("Commands:")[2], re.M)


def test_every_command_has_examples_and_is_in_the_reference(offline):
    assert {"submit", "q", "drain"} <= set(commands(offline))
    for command in commands(offline):
        _, examples = offline(command, "--help").out.split("Examples:")
        assert re.match(rf"\n(.+\n)*.*kuntur {command}\b", examples), command
        assert re.search(rf"`(kuntur )?{command}\b", REFERENCE), command


def test_version(offline):
    assert offline("--version").out == f"kuntur {version('kuntur')}\n"


@pytest.mark.parametrize(
    ("module", "heavy"),
    [("main", {"aiohttp", "kubernetes", "pydantic", "rich", "yaml"}), ("queue.listing", {"rich"})],
)
def test_help_and_q_import_no_more_than_they_need(module, heavy):
    script = f"import sys, kuntur.cli.{module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {*heavy, "kuntur.api.fields.base", "kopf", "sqlalchemy"}.intersection(loaded.split())


@pytest.mark.live
def test_it_runs_and_completes_as_a_plugin_of_kubectl(site, kuntur, tmp_path):
    site.submit("sweep", suspend=True)
    [script] = re.findall(r"<<'END'\n(.*?)END\n", REFERENCE, re.S)
    (completer := tmp_path / "kubectl_complete-kuntur").write_text(script)
    completer.chmod(0o755)
    environment = {
        "PATH": os.pathsep.join(map(str, (tmp_path, Path(sys.executable).parent))),
        "HOME": str(tmp_path),
        "KUBECONFIG": str(kuntur.kubeconfig),
    }

    def kubectl(*arguments):
        command = [site.cluster.plane.programs / "kubectl", *arguments]
        return subprocess.run(command, env=environment, capture_output=True, text=True, check=True).stdout

    assert kubectl("kuntur", "hold", "sweep", "-n", site.namespace) == "Job sweep held\n"
    assert kubectl("__complete", "kuntur", "logs", "sw") == "sweep\n:4\n"
    assert kuntur("__complete", "rerun", "--fa").out == "--failed\n:4\n"
    assert kuntur("__complete", "submit", "").out == ":0\n"


@pytest.mark.live
def test_bash_completes_names_in_the_given_namespace(site, kuntur, monkeypatch):
    site.submit("sweep", suspend=True)
    monkeypatch.setenv("_KUNTUR_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_CWORD", "4")
    for namespace, offered in ((site.namespace, "sweep\n"), ("default", "\n")):
        monkeypatch.setenv("COMP_WORDS", f"kuntur rm -n {namespace} sw")
        assert kuntur()[1:] == (offered, "")
