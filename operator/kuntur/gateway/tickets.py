"""Reading the Tickets with which users prove who they are, and deleting those that have expired."""

import secrets

from kuntur import clock
from kuntur.api.notations.times import parse_time
from kuntur.gateway.refusals import RefusalError
from kuntur.kube.client import ApiError, Client, Object
from kuntur.kube.gateway import TICKET_SECONDS, TICKETS, ticket, ticket_name


async def holder_of(client: Client, secret: str) -> Object | None:
    """The identity of the user who made the ticket with this secret, or None if there is no valid ticket."""
    found = await client.find(f"{TICKETS}/{ticket_name(secret)}")
    return found["spec"] if found and not _has_expired(found) else None


async def check_forgeries_fail(client: Client) -> None:
    """Refuse to go on unless the API server turns down a ticket in somebody else's name."""
    try:
        await client.create(TICKETS, ticket(secrets.token_hex(), {"username": "-"}), {"dryRun": "All"})
    except ApiError as error:
        if "ValidatingAdmissionPolicy" in str(error) and "denied request" in str(error):
            return
        raise
    raise RefusalError(
        503,
        "the gateway cannot tell who you are, because the admission policy for Tickets is not in force;"
        " ask an administrator to install Kuntur's chart again",
    )


async def sweep(client: Client) -> None:
    """Delete the tickets that have expired."""
    async for each in client.items(TICKETS, metadata_only=True):
        if _has_expired(each):
            await client.delete(f"{TICKETS}/{each['metadata']['name']}")


def _has_expired(found: Object) -> bool:
    return clock.now() > parse_time(found["metadata"]["creationTimestamp"]) + TICKET_SECONDS
