"""The Job field `exitCodes`."""

from typing import Annotated, Self

from pydantic import ConfigDict, Field, model_validator

from kuntur.api.fields.base import Model, rule

_ONE_MEANING = "an exit code cannot be in both requeue and noRetry"
_ExitCodeList = Annotated[list[Annotated[int, Field(ge=1, le=255)]], Field(max_length=255)]


class ExitCodes(Model):
    model_config = ConfigDict(
        json_schema_extra={
            "x-kubernetes-validations": [
                rule(
                    "!has(self.requeue) || !has(self.noRetry)"
                    " || !sets.intersects(self.requeue, self.noRetry)",
                    _ONE_MEANING,
                )
            ]
        }
    )

    requeue: _ExitCodeList = Field(default_factory=list)
    """A task that exits with one of these codes runs again without using a retry."""
    no_retry: _ExitCodeList = Field(default_factory=list)
    """A task that exits with one of these codes fails at once, even if it has retries left."""

    @model_validator(mode="after")
    def _disjoint(self) -> Self:
        if set(self.requeue) & set(self.no_retry):
            raise ValueError(_ONE_MEANING)
        return self
