"""The admission policy that refuses work without a `user` while the Policy shares by User.

`user` cannot be added later, so such work could never start.
"""

from typing import Any

from kuntur.api.names import API_VERSION, GROUP, POLICY_NAME
from kuntur.api.restores import MARKS

_HAS_USER = (
    "has(dyn(object.spec).user) || dyn(params).?spec.?fairShare.?submitter.orValue('').lowerAscii() != 'user'"
)
_MESSAGE = (
    "'the Policy shares by User, so a ' + request.kind.kind + ' must name its user. Use kuntur submit, or"
    " add this line under spec: user: \"' + request.userInfo.username + '\"'"
)


def policy_spec(operator: str) -> dict[str, Any]:
    """The policy for a cluster in which the operator has this user name."""
    work = {"apiGroups": [GROUP], "apiVersions": ["*"], "resources": ["jobs", "workflows"]}
    exemptions = {
        "not-the-operator": f"request.userInfo.username != '{operator}'",
        "not-a-restore": f"!{list(MARKS)}.exists(key, dyn(object.metadata).?labels[?key].hasValue())",
    }
    return {
        # The API server takes a while to find the Policy's new CRD. The operator holds what gets through.
        "failurePolicy": "Ignore",
        "paramKind": {"apiVersion": API_VERSION, "kind": "Policy"},
        "matchConstraints": {"resourceRules": [{**work, "operations": ["CREATE"]}]},
        "matchConditions": [{"name": name, "expression": test} for name, test in exemptions.items()],
        "validations": [{"expression": _HAS_USER, "reason": "Forbidden", "messageExpression": _MESSAGE}],
    }


def binding_spec(policy: str) -> dict[str, Any]:
    return {
        "policyName": policy,
        "paramRef": {"name": POLICY_NAME, "parameterNotFoundAction": "Allow"},
        "validationActions": ["Deny"],
    }
