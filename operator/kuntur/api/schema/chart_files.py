"""The chart's copies of the admission rules. The chart replaces the words in capitals."""

import sys
from pathlib import Path

import yaml

from kuntur.api.schema import gating, named_users, tickets
from kuntur.api.schema.crds import HEADER


def files() -> dict[str, str]:
    """Return the contents of each file in the chart's folder `files`, by its name."""
    conditions = gating.conditions("OPERATOR_USERNAME", "OPERATOR_NAMESPACE", ["SERVICE_KINDS"])
    specs = {
        "gating.yaml": {
            "policyVersions": list(gating.POLICY_VERSIONS),
            "policy": gating.policy_spec(conditions),
            "webhook": gating.webhook(conditions),
        },
        "named-users-policy.yaml": {
            "policy": named_users.policy_spec("OPERATOR_USERNAME"),
            "binding": named_users.binding_spec("POLICY_NAME"),
        },
        "ticket-policy.yaml": tickets.policy_spec(),
    }
    return {name: HEADER + yaml.safe_dump(spec) for name, spec in specs.items()}


if __name__ == "__main__":
    for name, text in files().items():
        Path(sys.argv[1], name).write_text(text, encoding="utf-8")
