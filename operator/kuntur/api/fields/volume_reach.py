"""The nodes from which a volume can be used, as the status of a Job or an ExternalJob lists them."""

from kuntur.api.fields.base import Model


class NodeRequirement(Model):
    key: str
    """The label or the field of the node to test."""
    operator: str
    """The test to apply, as in a pod's node affinity."""
    values: list[str] | None = None
    """The values with which the test compares."""


class NodeTerm(Model):
    match_expressions: list[NodeRequirement] | None = None
    """Requirements on the node's labels."""
    match_fields: list[NodeRequirement] | None = None
    """Requirements on the node's name."""


class VolumeReach(Model):
    claim: str
    """The name of the claim, or of an ephemeral volume in the template."""
    node_selector_terms: list[NodeTerm]
    """The volume can be used from a node that meets any one of these terms."""
