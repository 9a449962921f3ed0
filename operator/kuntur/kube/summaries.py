"""Lists and watches that leave the bulk of each object on the server."""

from collections.abc import AsyncIterator

from kuntur.kube.client import Client, Object, Query
from kuntur.kube.connection import Connection


class Summaries(Client):
    """A client that lists objects as metadata plus printer columns.

    The columns appear as the object's status, with their names in lower case. A Job may take a megabyte, of
    which a listing needs a hundred bytes.
    """

    _accept = "application/json;as=Table;g=meta.k8s.io;v=v1"

    def __init__(self, connection: Connection) -> None:
        super().__init__(connection)
        self._columns: dict[str, list[str]] = {}

    async def pages(
        self, url: str, query: Query | None = None, *, metadata_only: bool = False
    ) -> AsyncIterator[Object]:
        async for page in super().pages(url, query, metadata_only=metadata_only):
            yield page if metadata_only else {"metadata": page["metadata"], "items": self._objects(url, page)}

    async def stream(self, url: str, query: Query, *, seconds: float) -> AsyncIterator[list[Object]]:
        async for events in super().stream(url, query, seconds=seconds):
            for event in events:
                # A bookmark's row describes no object, but it may carry the columns, which are sent only
                # once.
                if (objects := self._objects(url, event["object"])) and event["type"] != "BOOKMARK":
                    event["object"] = objects[0]
            yield events

    def _objects(self, url: str, table: Object) -> list[Object]:
        if columns := table.get("columnDefinitions"):
            self._columns[url] = [column["name"].lower() for column in columns]
        return [self._object(self._columns[url], row) for row in table.get("rows") or ()]

    @staticmethod
    def _object(columns: list[str], row: Object) -> Object:
        metadata, cells = row["object"]["metadata"], zip(columns, row["cells"], strict=False)
        metadata.pop("managedFields", None)
        return {"metadata": metadata, "status": {name: cell for name, cell in cells if cell is not None}}
