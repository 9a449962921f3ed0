"""The format of the saved accounts, which users read too, and the names of the operator's ConfigMaps."""

from pydantic import Field

from kuntur.api.fields.base import Excerpt

ACCOUNTS, POLICY, RESETS, SOURCES = "accounts", "policy", "resets", "sources"
RESERVATIONS = "reservations"


def config_map_of(subject: str) -> tuple[str, str]:
    """Return the name of the ConfigMap for a subject, and the key that holds its document."""
    return f"kuntur-{subject}", f"{subject}.json"


class SavedResourceShare(Excerpt):
    allocated: float = 0
    demand: float = 0
    entitlement: float = 0
    quota: float = 0


class SavedAmounts(Excerpt):
    """A standing in cores, bytes of memory and numbers of devices, by the names of the resources."""

    used: dict[str, float] = Field(default_factory=dict)
    """What the running tasks request. `allocated` adds the room that is set aside for waiting tasks."""
    allocated: dict[str, float] = Field(default_factory=dict)
    demand: dict[str, float] = Field(default_factory=dict)
    entitlement: dict[str, float] = Field(default_factory=dict)
    quota: dict[str, float] = Field(default_factory=dict)


class SavedPlace(Excerpt):
    """A place among the submitters that wait for a resource, for the submitter's work in one group."""

    resource: str
    express: bool
    """Whether this is the line of the express classes, which is served first."""
    group: str
    place: int


class SavedBacklog(Excerpt):
    jobs: int
    tasks: int
    requests: dict[str, float]


class SavedAccount(Excerpt):
    real: float
    usage_seconds: float
    # These are only for people to read. They are in weight.
    allocated: float = 0
    demand: float = 0
    entitlement: float = 0
    quota: float = 0
    resources: dict[str, SavedResourceShare] = Field(default_factory=dict)
    """For a group in a pool with scarce devices, the same amounts for the cores and for each device."""
    amounts: SavedAmounts = Field(default_factory=SavedAmounts)
    running: int = 0
    idle: int = 0
    """The tasks that wait, including those that are held."""
    places: tuple[SavedPlace, ...] = ()
    limits: dict[str, int] = Field(default_factory=dict)
    """How much is taken of each limit per resource that is the submitter's own, or its namespace's."""


class SavedLimit(Excerpt):
    taken: float
    holders: dict[str, float]
    """The Jobs that hold the most of the limit, as namespace/name."""


class SavedAccounts(Excerpt):
    saved_at: str
    accounts: dict[str, SavedAccount]
    groups: dict[str, SavedAccount] = Field(default_factory=dict)
    group_usage: dict[str, dict[str, float]] = Field(default_factory=dict)
    """The decayed usage of each resource by each group. A name that ends in a dot stands for the submitters
    directly under that group, and a dot alone for those in no group."""
    concurrency_limits: dict[str, SavedLimit] = Field(default_factory=dict)
    limits: dict[str, int] = Field(default_factory=dict)
    """How much is taken of each limit of a group or a job class. This is only for people to read."""
    waiting: dict[str, SavedBacklog] = Field(default_factory=dict)
    """The work that waits, by the reason in its Jobs' status."""
    last_reset: str | None = None
    """The UID of the last request to reset accounts that was carried out."""
