"""The gangs of a Job: runs of consecutive tasks that start together and share one fate."""

from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from kuntur.api.fields.base import LABEL_KEY_PATTERN, AnyCase, Model, PositiveDuration, rule
from kuntur.api.notations.indexes import IndexSet

MOST_MEMBERS = 2048

_NO_LABEL = "give a node label in required or preferred"
_LabelKey = Annotated[str, Field(pattern=LABEL_KEY_PATTERN, max_length=317)]

_TASKS = "(has(self.count) ? self.count : has(dyn(self).items) ? size(dyn(self).items) : 1)"
SIZE_RULES = (
    rule(
        f"!has(self.gang) || has(self.gang.size) || has(self.itemsFrom) || {_TASKS} <= {MOST_MEMBERS}",
        f"a gang may have {MOST_MEMBERS:,} members; set a smaller gang.size",
    ),
    rule(
        "!has(self.gang) || !has(self.gang.size) || self.gang.size < 1 || has(self.itemsFrom)"
        f" || {_TASKS} % self.gang.size == 0",
        "the tasks do not divide into gangs of gang.size; change the size or the count",
    ),
)
"""The part of `Gang.check` that the API server can apply to a Job's spec."""


class Topology(Model):
    model_config = ConfigDict(
        json_schema_extra={
            "x-kubernetes-validations": [rule("has(self.required) || has(self.preferred)", _NO_LABEL)]
        }
    )

    required: _LabelKey | None = None
    """The key of a node label, such as topology.example.org/rack. All members of a gang run on nodes that
    have the same value of this label."""
    preferred: _LabelKey | None = None
    """The key of a node label. The members of a gang run on nodes with as few values of this label as the
    free room allows."""

    @model_validator(mode="after")
    def _names_a_label(self) -> Self:
        if not (self.required or self.preferred):
            raise ValueError(_NO_LABEL)
        return self


class Gang(Model):
    size: int | None = Field(None, ge=1, le=MOST_MEMBERS)
    """The number of members in each gang. It must divide the number of tasks. By default, all the tasks are
    one gang."""
    topology: Topology | None = None
    """Keeps the members of a gang close together."""
    one_per_machine: bool = False
    """If true, no two members of a gang run on the same machine. Defaults to false."""
    ends_with: Annotated[Literal["All", "Leader"], AnyCase] = "All"
    """With All, a gang succeeds when all its members have. With Leader, the gang ends when its first
    member does, and succeeds or fails with that member, whatever the exit codes of the others. Defaults to
    All."""
    start_timeout: PositiveDuration | None = None
    """How long a gang may take until all its members run. After this time the whole gang is withdrawn, which
    uses no retry. Defaults to the Policy's `startTimeout`."""

    def members(self, tasks: int) -> int:
        """The size of each gang in an array of this many tasks."""
        return self.size or tasks

    def check(self, tasks: int, selected: IndexSet) -> None:
        """Raise ValueError unless an array of this many tasks, and the selected ones, form whole gangs."""
        size = self.members(tasks)
        if size > MOST_MEMBERS:
            raise ValueError(f"a gang may have {MOST_MEMBERS:,} members, not {size:,}; set a smaller size")
        if tasks % size:
            raise ValueError(
                f"{tasks:,} tasks do not divide into gangs of {size}; change the size or the count"
            )
        for start, stop in selected.ranges():
            if start % size or stop % size:
                first = (start if start % size else stop) // size * size
                raise ValueError(f"spec.indexes has only a part of the gang {first}-{first + size - 1}")
