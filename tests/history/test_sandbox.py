import json
import subprocess
import sys

import pytest

from tests.cluster import eventually
from tests.manifests import job, template
from tests.sandbox.shell import Shell


@pytest.mark.live
def test_what_sandbox_up_prints_leads_to_its_history(tmp_path):
    shell = Shell(tmp_path)
    shell.environment["KUNTUR_HISTORY"] = f"sqlite:///{tmp_path}/of-another-cluster"

    def run(command, stdin=None):
        script = "\n".join([*exports, command])
        return subprocess.check_output(["sh", "-c", script], input=stdin, env=shell.environment, text=True)

    try:
        up = shell.run("sandbox", "up", "--nodes", "1", "--dir", "my $andbox")
        assert up.returncode == 0, up.stderr
        exports = [line for line in up.stdout.splitlines() if line.lstrip().startswith("export ")]
        run("kubectl apply -f -", json.dumps(job("work", template(0), namespace="default")))
        run("kubectl wait kjob/work --for=condition=Complete")

        assert "Succeeded" in eventually(lambda: run(f"{sys.executable} -m kuntur history work"))
    finally:
        shell.run("sandbox", "down", "--dir", "my $andbox")
    assert sorted(each.name for each in tmp_path.iterdir()) == ["home", "tmp"]
