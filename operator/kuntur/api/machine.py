"""The Machine resource: a node's own terms."""

from __future__ import annotations

from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from kuntur.api.attributes import check_attributes
from kuntur.api.fields import CheckedExpression, Conditions, FreeForm, Model

State = Literal["Unclaimed", "Claimed", "Offline", "Invalid"]


class MachineSpec(Model):
    """A machine's terms. A field that a Machine sets overrides the same field of its class."""

    start: CheckedExpression = "true"
    """A ClassAd expression for the jobs that may start here. Turning false evicts nothing. Default true."""
    attributes: Annotated[FreeForm, AfterValidator(check_attributes)] = Field(default_factory=dict)
    """Strings, numbers, booleans and lists for the machine's ad. Built-in names are refused."""

    def over(self, base: MachineSpec) -> MachineSpec:
        own = {field: getattr(self, field) for field in self.model_fields_set}
        return base.model_copy(update=own) if own else base


class MachineStatus(Model):
    """The machine as the scheduler sees it."""

    observed_generation: int = 0
    """The generation of the spec that this describes."""
    state: State = "Offline"
    """Unclaimed, Claimed, Offline or Invalid."""
    reason: str | None = None
    """Why it starts nothing."""
    machine_class: str | None = Field(None, alias="class")
    """The entry of the Policy's machineClasses that it takes its terms from."""
    free: dict[str, str] | None = None
    """Allocatable resources less the requests of every unfinished pod, Kuntur's or not."""
    tasks: int = 0
    """Tasks that have room here."""
    ad: FreeForm | None = Field(None, json_schema_extra={"x-kubernetes-map-type": "atomic"})
    """The attributes that expressions see, but for the labels and those that change with time."""
    conditions: Conditions | None = None
    """Valid: whether the terms can be used."""
