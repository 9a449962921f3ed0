import pytest

from kuntur.api.names import API_VERSION
from kuntur.kube.client import path
from tests.cluster import eventually
from tests.spool.desk import contents

pytestmark = pytest.mark.live


def test_discarding_downloads_nothing_and_counts_as_a_fetch(laptop):
    laptop.kuntur("run", "--name=junk", "--", "sh", "-c", "echo x > out")
    laptop.kuntur("wait", "junk")
    spool = laptop.gateway.spool / "v1" / laptop.namespace
    assert not list(spool.rglob("fetched"))
    assert "will be deleted" in laptop.kuntur("fetch", "junk", "--discard").stdout
    assert contents(laptop.folder) == {}
    assert list(spool.rglob("fetched"))


def test_the_outputs_of_a_removed_job_answer_to_the_names_of_a_job_only(laptop):
    laptop.kuntur("run", "--name=twin", "--", "sh", "-c", "echo x > out")
    laptop.kuntur("wait", "twin")
    assert "no Workflow 'twin'" in laptop.kuntur("fetch", "twin/", "--discard", status=1).stderr
    laptop.kuntur("rm", "twin")
    eventually(lambda: not laptop.cluster.list(path("jobs", laptop.namespace, group=API_VERSION)))
    laptop.kuntur("fetch", "kjob/twin")
    assert contents(laptop.folder) == {"out": "x\n"}
