"""Works out what each job's claims demand of a machine, and keeps the pool up to date as they change."""

from collections import defaultdict
from typing import Any, TypeVar

from kuntur.api.fields.selectors import AffinityTerm, NodeChoice, Requirement
from kuntur.api.fields.volume_reach import VolumeReach
from kuntur.api.pods.needs import read_terms
from kuntur.scheduling.model.job import Job
from kuntur.scheduling.model.reasons import Wait
from kuntur.scheduling.model.storage import FOR_VOLUME, Reach, Sharing, Storage
from kuntur.scheduling.pool.pool import Pool
from kuntur.translation.storage_objects import Body, Claim, Driver, Facts, StorageClass, Volume

F = TypeVar("F", bound=Facts)
Key = tuple[type, str, str]
"""The kind, namespace and name of an object. Only a claim has a namespace."""

CLAIM_WORD = "persistentvolumeclaim"
_EVERY_CLASS: Key = (StorageClass, "", "")


class StorageCatalogue:
    """The cluster's claims, volumes, StorageClasses and CSIDrivers, and the jobs that depend on each."""

    def __init__(self, pool: Pool, *, binds_at_once: bool = False) -> None:
        """With `binds_at_once`, no claim waits for a provisioner. A simulation has none."""
        self._pool = pool
        self._binds_at_once = binds_at_once
        self._facts: dict[Key, Facts] = {}
        self._classes: dict[str, StorageClass] = {}
        self._readers: defaultdict[Key, dict[Job, None]] = defaultdict(dict)
        self._read_by: defaultdict[Job, set[Key]] = defaultdict(set)

    def put(self, key: Key, facts: Facts | None) -> bool:
        """Take in an object, or its deletion if `facts` is None. Return whether any job depends on it."""
        kind, _, name = key
        if facts == self._facts.get(key):
            return False
        if facts is None:
            del self._facts[key]
        else:
            self._facts[key] = facts
        if isinstance(facts, StorageClass):
            self._classes[name] = facts
        elif kind is StorageClass:
            del self._classes[name]
        readers = list(self._readers.get(_EVERY_CLASS if kind is StorageClass else key, ()))
        for job in readers:
            self.follow(job)
        return bool(readers)

    def follow(self, job: Job) -> None:
        """Tell the pool about the claims of a job that has been admitted, now and whenever they change."""
        self.forget(job)
        if job not in self._pool.jobs or job.demand.needs is None:
            return
        claims = job.demand.needs.claims
        parts = [
            *(self._named(job, name) for name in claims.named),
            *(self._ephemeral(job, *each) for each in claims.ephemeral),
        ]
        storage = Storage(
            tuple(each for part in parts for each in part.reach),
            tuple(each for part in parts for each in part.exclusive),
            next((part.hold for part in parts if part.hold), None),
            next((part.pending for part in parts if part.pending), None),
            tuple(each for part in parts for each in part.unmodelled),
        )
        self._pool.jobs.set_storage(job, storage)

    def forget(self, job: Job) -> None:
        for key in self._read_by.pop(job, ()):
            del self._readers[key][job]
            if not self._readers[key]:
                del self._readers[key]

    def is_provisioning(self, job: Job, pod: str) -> bool:
        """Whether kube-scheduler has chosen a node for the job's pod, and waits for a volume to be made."""
        if job.demand.needs is None:
            return False
        claims = job.demand.needs.claims
        names = (*claims.named, *(f"{pod}-{volume}" for volume, _ in claims.ephemeral))
        found = (self._facts.get((Claim, job.owner.namespace, name)) for name in names)
        return any(isinstance(each, Claim) and each.selected_node and not each.bound for each in found)

    def has_plain_claims(self, job: Job) -> bool:
        """Whether each of the job's named claims is bound to a volume that needs nothing from kube-scheduler.

        Only kube-scheduler counts a node's attached volumes, and enforces ReadWriteOncePod across nodes.
        """
        for name in job.demand.needs.claims.named if job.demand.needs else ():
            claim = self._find(job, Claim, name, job.owner.namespace)
            if claim is None or claim.fault or claim.one_pod or not (claim.volume and claim.bound):
                return False
            volume = self._find(job, Volume, claim.volume)
            if volume is None or self._is_attached(job, volume):
                return False
        return True

    def _is_attached(self, job: Job, volume: Volume) -> bool:
        driver = self._find(job, Driver, volume.driver) if volume.driver else None
        return volume.may_attach and (driver is None or driver.attaches)

    def _named(self, job: Job, name: str) -> Storage:
        claim, title = self._find(job, Claim, name, job.owner.namespace), f'{CLAIM_WORD} "{name}"'
        if claim is None or claim.fault:
            fault = claim.fault if claim else "not found"
            return Storage(hold=Wait("MissingDependency", f"{title} {fault}"))
        if claim.volume and (claim.bound or self._binds_at_once):
            if (volume := self._find(job, Volume, claim.volume)) is None:
                return Storage(pending=f'{title} waits for its volume "{claim.volume}", which does not exist')
            one_node = self._is_attached(job, volume) and not volume.is_shared
            sharing = Sharing.ONE_POD if claim.one_pod else Sharing.ONE_NODE if one_node else None
            return _storage(name, volume.reach, sharing)
        if self._binds_at_once:
            found = self._class(job, claim.storage_class)
            return _storage(name, found.reach if found else (), Sharing.ONE_POD if claim.one_pod else None)
        found = self._class(job, claim.storage_class or "")
        if claim.storage_class and found is None:
            lacking = f'its StorageClass "{claim.storage_class}" does not exist'
            return Storage(pending=f"{title} is not bound to a volume, and {lacking}")
        if claim.volume or not (found and found.binds_on_first_use):
            return Storage(pending=f"{title} is not bound to a volume yet")
        chosen = (_only(claim.selected_node),) if claim.selected_node else ()
        storage = _storage(name, found.reach + chosen, Sharing.FIRST_POD)
        return storage if found.provisions else storage._replace(unmodelled=(f"the volume of {name}",))

    def _ephemeral(self, job: Job, name: str, class_name: str | None) -> Storage:
        found = self._class(job, class_name)
        storage = _storage(name, found.reach if found else (), None)
        follows_the_pod = found and found.binds_on_first_use and found.provisions
        return storage if follows_the_pod else storage._replace(unmodelled=(f"the volume of {name}",))

    def _class(self, job: Job, name: str | None) -> StorageClass | None:
        """Return the class with this name. None stands for the newest of the default classes."""
        self._depend(job, _EVERY_CLASS)
        if name is not None:
            return self._classes.get(name)
        defaults = (each for each in self._classes.values() if each.is_default)
        return max(defaults, key=lambda each: each.created, default=None)

    def _find(self, job: Job, kind: type[F], name: str, namespace: str = "") -> F | None:
        self._depend(job, (kind, namespace, name))
        found = self._facts.get((kind, namespace, name))
        return found if isinstance(found, kind) else None

    def _depend(self, job: Job, key: Key) -> None:
        self._readers[key][job] = None
        self._read_by[job].add(key)


def _storage(claim: str, reach: tuple[NodeChoice, ...], sharing: Sharing | None) -> Storage:
    return Storage(tuple(Reach(claim, each) for each in reach), ((claim, sharing),) if sharing else ())


def _only(node: str) -> NodeChoice:
    return NodeChoice(terms=(AffinityTerm((), (Requirement("metadata.name", "In", (node,)),)),))


def write_reach(storage: Storage) -> list[dict[str, Any]]:
    """Return the field `volumes` of a Job's status."""

    def written(term: AffinityTerm) -> dict[str, Any]:
        parts = {"matchExpressions": term.on_labels, "matchFields": term.on_fields}
        return {field: [each._asdict() for each in part] for field, part in parts.items() if part}

    return [
        {"claim": claim, "nodeSelectorTerms": [written(term) for term in nodes.terms]}
        for claim, nodes in storage.reach
    ]


def read_storage(status: Body) -> Storage:
    """Return what a Job's status says of its claims, for a user who may not read PersistentVolumes."""
    volumes = (VolumeReach.model_validate(each) for each in status.get("volumes") or ())
    return Storage(
        reach=tuple(
            Reach(
                each.claim, NodeChoice(terms=read_terms(each.model_dump(by_alias=True)["nodeSelectorTerms"]))
            )
            for each in volumes
        ),
        pending=status.get("message") if status.get("reason") == FOR_VOLUME else None,
    )
