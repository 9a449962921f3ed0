"""The admission policy without which anybody could make a Ticket in another user's name."""

from typing import Any

from kuntur.api.names import GROUP

_SAME_USER = (
    "object.spec.username == request.userInfo.username"
    " && object.spec.?uid.orValue('') == request.userInfo.?uid.orValue('')"
    " && object.spec.?groups.orValue([]) == request.userInfo.?groups.orValue([])"
    " && object.spec.?extra.orValue({}) == request.userInfo.?extra.orValue({})"
)
_NOTHING_ELSE = (
    "['annotations', 'labels', 'finalizers', 'ownerReferences'].all(key, !(key in dyn(object.metadata)))"
)


def policy_spec() -> dict[str, Any]:
    tickets = {"apiGroups": [GROUP], "apiVersions": ["*"], "resources": ["tickets"]}
    checks = {
        _SAME_USER: "a Ticket must name the user who makes it",
        _NOTHING_ELSE: "a Ticket's metadata must hold only its name",
    }
    return {
        "failurePolicy": "Fail",
        "matchConstraints": {"resourceRules": [{**tickets, "operations": ["CREATE", "UPDATE"]}]},
        "validations": [
            {"expression": check, "reason": "Forbidden", "message": message}
            for check, message in checks.items()
        ],
    }
