"""Adding and removing our finalizers.

It is not an error if the object is gone, or if another object has taken its name.
"""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager

from kuntur.api.names import FINALIZER
from kuntur.kube.client import ApiError, Client, Object

_OTHER_UID = re.compile(r"metadata\.uid: |UID in (the )?precondition")


async def release_pod(client: Client, url: str, uid: str, *, for_good: bool = False) -> None:
    """Remove our finalizer. Pass `for_good` only if the pod will then vanish.

    That clears the record of who set which field, which is costly to bring up to date. A controller that uses
    server-side apply needs the record to remove its own finalizer.
    """
    metadata: Object = {"uid": uid, "$deleteFromPrimitiveList/finalizers": [FINALIZER]}
    if for_good:
        metadata["managedFields"] = [{}]
    with unless_gone():
        await client.amend(url, {"metadata": metadata})


async def release_job(
    client: Client, url: str, uid: str, finalizers: Collection[str], annotations: Object | None = None
) -> None:
    await _change_job(
        client, url, uid, lambda held: [each for each in held if each not in finalizers], annotations
    )


async def hold_job(client: Client, url: str, uid: str, finalizer: str, annotations: Object) -> None:
    await _change_job(client, url, uid, lambda held: list(dict.fromkeys((*held, finalizer))), annotations)


async def _change_job(
    client: Client, url: str, uid: str, wanted: Callable[[list[str]], list[str]], annotations: Object | None
) -> None:
    """Replace a Job's finalizers with the result of `wanted`.

    A custom resource does not support strategic merge patches, so the whole list is replaced, guarded by the
    resourceVersion.
    """
    metadata = (await client.find(url) or {}).get("metadata", {})
    held = metadata.get("finalizers", [])
    if metadata.get("uid") == uid and (finalizers := wanted(held)) != held:
        change = {"resourceVersion": metadata["resourceVersion"], "finalizers": finalizers}
        with unless_gone():
            await client.patch(
                url, {"metadata": change | ({"annotations": annotations} if annotations else {})}
            )


@contextmanager
def unless_gone() -> Iterator[None]:
    try:
        yield
    except ApiError as error:
        if not is_gone(error):
            raise


def is_gone(error: ApiError) -> bool:
    return error.status == 404 or (error.status in (409, 422) and bool(_OTHER_UID.search(str(error))))
