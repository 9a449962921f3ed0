"""State that outlives the operator: a JSON document in a ConfigMap, with the version of its format."""

from collections.abc import Callable
from typing import TypeVar

import orjson

from kuntur.api.accounts import config_map_of
from kuntur.api.names import SAVED_LABELS
from kuntur.controller.runtime import Runtime
from kuntur.errors import UserError
from kuntur.kube.client import ApiError, Object, path

T = TypeVar("T")


class Saved:
    def __init__(self, runtime: Runtime, subject: str, *, version: int) -> None:
        self._client = runtime.client
        self._namespace = runtime.namespace
        self._name, self._key = config_map_of(subject)
        self._version = version

    async def load(self, parse: Callable[[Object], T]) -> T | None:
        """What cannot be read stops the operator: going on would overwrite it."""
        found = await self._client.find(path("configmaps", self._namespace, self._name))
        if found is None:
            return None
        where = f"ConfigMap {self._namespace}/{self._name}"
        try:
            document = orjson.loads(found["data"][self._key])
            if document["version"] > self._version:
                raise UserError(f"{where} was written by a later Kuntur; run that, or delete the ConfigMap")
            return parse(document)
        except (KeyError, TypeError, ValueError) as error:
            cause = " ".join(repr(error).split())
            raise UserError(f"{where} is damaged; mend it, or delete it to start afresh: {cause}") from error

    async def save(self, document: Object) -> None:
        body = {
            "metadata": {"name": self._name, "labels": SAVED_LABELS},
            "data": {self._key: orjson.dumps({"version": self._version, **document}).decode()},
        }
        try:
            await self._client.replace(path("configmaps", self._namespace, self._name), body)
        except ApiError as error:
            if error.status != 404:
                raise
            await self._client.create(path("configmaps", self._namespace), body)
