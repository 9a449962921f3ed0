"""`kuntur why`, `status` and `userprio`, as an editor of one namespace, who may not read Nodes."""

import time
from datetime import UTC, datetime

import pytest

from kuntur.kube.client import path
from tests.cluster import eventually
from tests.controller.site import FOREVER
from tests.manifests import machine, step, template, workflow

pytestmark = pytest.mark.live


def why(kuntur, site, name, pod=None, *, reason, **spec):
    """The text, once the operator itself gives this reason."""
    site.submit(name, pod, **spec)
    site.await_status(name, reason=reason)
    return " ".join(kuntur("why", name).out.split())


def set_terms(site, node, **terms):
    site.cluster.apply(machine(node, **terms))
    site.await_machine(node, observedGeneration=2)


def test_each_cause_of_a_mismatch_is_counted(kuntur, site):
    site.set_policy(dataClasses=[{"name": "customer"}])
    site.add_nodes(3, cpu=2, labels={"rack": "a"})
    (big,) = site.add_nodes(name="big", cpu=8, memory="64Gi", taints=[{"key": "gpu", "effect": "NoSchedule"}])
    legacy, picky = site.add_nodes(2, name="odd", cpu=4, memory="16Gi")
    set_terms(site, legacy, dedicated="billing", deniedDataClasses=["customer"])
    set_terms(site, picky, start='Owner == "ben"', attributes={"HasMatlab": True})

    def mismatch(name, pod=None, **spec):
        text = why(kuntur, site, name, pod, reason="NoMatchingMachine", **spec)
        assert "Of 6 machines, 0 could run one" in text
        assert "Can it ever start? Not as things are" in text
        return text

    text = mismatch("clauses", requirements='(Memory > 8000 and Cpus > 4) && (Arch == "X86_64" || false)')
    assert '3 3 Memory > 8000 5 1 Cpus > 4 0 1 Arch == "X86_64" || false' in text
    assert (
        "5 1 ruled out by spec.requirements 1 1 dedicated (to use them, set spec.dedicatedHost to billing)"
        in text
    )
    assert "tainted in a way that the template does not tolerate 1 0 unwilling" in text

    text = mismatch(
        "typos", requirements='HasMatlap && Labels["rak"] == "a" && RequestCpus > 0', rank="Memmory"
    )
    assert "spec.requirements reads HasMatlap, which no machine has; did you mean HasMatlab?" in text
    assert 'reads Labels["rak"], which no machine has; did you mean Labels["rack"]?' in text
    assert "spec.rank reads Memmory, which no machine has; did you mean Memory?" in text
    assert "reads RequestCpus" not in text

    text = mismatch("selector", template(nodeSelector={"Rack": "a"}))
    assert "6 0 ruled out by the template's nodeSelector" in text
    assert "reads the label Rack, which no machine has; did you mean rack?" in text

    text = mismatch("large", template(memory="100Gi", tolerations=[{"key": "gpu", "operator": "Exists"}]))
    assert "6 0 too small for 100Gi of memory" in text
    assert f"The largest machine that would do: 8 cpu, 64Gi memory, on {big}" in text

    assert "too small for 1 of nvidia.com/gpu" in mismatch(
        "gpu", template(container={"resources": {"limits": {"nvidia.com/gpu": 1}}})
    )
    text = mismatch("barred", dedicatedHost="billing", dataClasses=["customer"])
    assert "5 1 not dedicated to billing 1 0 barred from its data (customer)" in text

    found = kuntur("why", "barred", "-o", "json").json
    assert [(each["cause"], each["rejects"]) for each in found["causes"]][:2] == [
        ("dedication", 5),
        ("data", 1),
    ]
    assert "Can it ever start? Perhaps" in why(
        kuntur, site, "later", reason="NoMatchingMachine", requirements="ClockMin < 0"
    )


def test_what_keeps_it_off_the_machines_that_match(kuntur, site):
    busy, draining, cordoned, night, desk = site.add_nodes(5, cpu=4)
    opens = (time.time() // 3600 + 5) * 3600
    hours = [f"{datetime.fromtimestamp(opens + 3600 * n, UTC):%H:%M}" for n in (0, 2)]
    set_terms(site, draining, drain=True)
    set_terms(site, night, windows=[{"days": ["Mon-Sun"], "from": hours[0], "to": hours[1]}])
    set_terms(site, desk, ownerIdle="15m")
    site.cluster.patch(path("nodes", name=cordoned), {"spec": {"unschedulable": True}})
    site.await_machine(cordoned, state="Offline")
    site.submit("hog", template(FOREVER, cpu=3))
    site.await_machine(busy, state="Claimed")

    text = why(kuntur, site, "waits", template(cpu=2), reason="WaitingForRoom")
    assert "5 could run one. Of those, 0 could take a task now" in text
    assert f"1 4 Draining, such as {draining}" in text
    assert f"1 3 Offline, such as {cordoned}: the node is cordoned 2 1 Owner" in text
    assert "1 0 without room for a task" in text
    assert f"The largest room on offer: 1 cpu, 4Gi memory, on {busy}" in text
    assert f"opens at {datetime.fromtimestamp(opens, UTC):%Y-%m-%dT%H:%M:%SZ}, on {night}" in text
    assert "Can it ever start? Yes" in text

    text = why(kuntur, site, "desk", reason="WaitingForWindow", requirements=f'Name == "{desk}"')
    assert "its agent is silent" in text
    text = why(
        kuntur,
        site,
        "long",
        reason="NoWindowLongEnough",
        requirements=f'Name == "{night}"',
        expectedRuntime="3h",
    )
    assert "Not as things are: a task is expected to take 3h" in text
    assert "next window" not in text

    rows = kuntur("status").rows
    assert [(each["name"], each["state"], each["free-cpu"]) for each in rows[:2]] == [
        (busy, "Claimed", "1/4"),
        (draining, "Draining", "4/4"),
    ]
    assert kuntur("status", "--totals").out == (
        "5 machines: 1 claimed, 2 owner, 1 draining, 1 offline\nFree: 17/20 cpu, 20/20Gi memory\n"
    )
    assert [each["name"] for each in kuntur("status", "--state", "owner").rows] == [night, desk]
    chosen = kuntur("status", "--constraint", "Preemptible && Cpus == 4", night, busy, "-o", "json").json
    assert [each["metadata"]["name"] for each in chosen["items"]] == [night]
    assert "--constraint: column 7" in kuntur("status", "--constraint", "Cpus >", code=1).err
    assert "there is no Machine 'ghost'" in kuntur("status", "ghost", code=1).err


def test_licences_ceilings_and_standing_span_namespaces(kuntur, admin, site):
    site.add_nodes(cpu=8)
    ours, other = site.namespace, site.add_namespace()
    site.set_policy(
        fairShare={"halfLife": "5s"},
        concurrencyLimits={"matlab": 3},
        submitters=[{"name": ours, "ceiling": 2}],
        groups=[{"name": "science", "quota": 6, "namespaces": [ours, other]}],
    )
    site.submit("solver", template(FOREVER), namespace=other, count=5, concurrencyLimits={"matlab": 1})
    site.await_running("solver", 3, other)
    why(kuntur, site, "mine", reason="ConcurrencyLimit", concurrencyLimits={"MATLAB": 2})

    def standing():
        rows = {each["name"]: each for each in kuntur("userprio", "-o", "json").json["submitters"]}
        assert rows.get(ours, {}).get("demand") == 1
        assert rows[other]["realPriority"] > 1
        return rows

    assert eventually(standing)[other]["allocated"] == 3
    text = " ".join(kuntur("why", "mine").out.split())
    assert f"matlab: a task needs 2, and 3 of 3 are taken: 3 by {other}/solver" in text
    assert f"Submitter {ours} holds 0, is due 1 and wants 1" in text
    assert f"number 1 of 2 that wait. It is under the ceiling of {ours} (2). Group science holds 3" in text
    assert {each["submitter"]: each["holds"] for each in kuntur("userprio").rows}[other] == "3"

    text = why(kuntur, site, "heavy", template(cpu=3), reason="ExceedsCeiling")
    assert "Not as things are: one task takes 3" in text

    site.set_policy()
    assert "only an administrator" in kuntur("userprio", "--reset", other, code=1).err
    assert f"did you mean {other}?" in admin("userprio", "--reset", f"{other}x", code=1).err
    assert admin("userprio", "--reset", other).out == f"Account {other} reset\n"
    assert site.metric("kuntur_submitter_real_priority", submitter=other) < 0.51


def test_held_and_finished_jobs_and_workflows(kuntur, site):
    assert "the pool has no machines" in why(kuntur, site, "early", reason="NoMatchingMachine")
    site.add_nodes()
    assert "Not as things are: spec.rank: column" in why(
        kuntur, site, "bad", reason="InvalidSpec", rank="1 +"
    )
    assert "Yes: once it is no longer held" in why(kuntur, site, "paused", reason="Suspended", suspend=True)
    assert "kuntur rerun fails --failed" in why(
        kuntur, site, "fails", template(0, sim={"exit-code": 1}), reason="TasksFailed"
    )

    limits = {"limits": [{"type": "Container", "defaultRequest": {"memory": "9Gi"}}]}
    site.cluster.create(path("limitranges", site.namespace), {"metadata": {"name": "roomy"}, "spec": limits})
    site.cluster.apply(workflow("flow", step("a", pod=template(2)), namespace=site.namespace))
    eventually(lambda: "NoMatchingMachine" in kuntur("why", "flow").out)
    assert "too small for 9Gi of memory" in kuntur("why", "flow/a").out
    assert "there is no Job or Workflow 'ghost'" in kuntur("why", "ghost", code=1).err
