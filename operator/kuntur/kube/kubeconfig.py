"""Finding and merging kubeconfig files, and choosing a cluster and a user from them, by kubectl's rules."""

from __future__ import annotations

import base64
import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import yaml

from kuntur.kube import Object

_T = TypeVar("_T")

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")

_KINDS = {str: "text", bool: "true or false", list: "a list", dict: "a mapping"}


class KubeconfigError(Exception):
    """A mistake in a kubeconfig. The message names the entry and the field."""


class Loader(yaml.CSafeLoader):
    """A YAML loader that reads a date as text, as kubectl does."""


Loader.add_constructor("tag:yaml.org,2002:timestamp", lambda _, node: node.value)


@dataclass(frozen=True)
class Entry:
    """A cluster, a user or a context, or a mapping inside one."""

    kind: str
    name: str
    fields: Object
    file: Path
    """The file that defines the entry. The entry's relative paths start from that file's folder."""

    def __str__(self) -> str:
        return f"the {self.kind} {self.name!r}"

    def get(self, field: str, kind: type[_T]) -> _T:
        """Return a field of the given type. An absent field gives the type's empty value."""
        value = self.fields.get(field)
        if value is None:
            return kind()
        if not isinstance(value, kind):
            raise KubeconfigError(f"in {self}, {field} must be {_KINDS[kind]}")
        return value

    def part(self, field: str) -> Entry:
        return Entry(self.kind, self.name, self.get(field, dict), self.file)

    def each(self, field: str, kind: type[_T]) -> list[_T]:
        values: list[Any] = self.get(field, list)
        if not all(isinstance(value, kind) for value in values):
            raise KubeconfigError(f"in {self}, each of {field} must be {_KINDS[kind]}")
        return values

    def parts(self, field: str) -> list[Entry]:
        return [Entry(self.kind, self.name, fields, self.file) for fields in self.each(field, dict)]

    def path(self, field: str) -> Path | None:
        written = self.get(field, str)
        return self.file.parent / written if written else None

    def content(self, field: str) -> bytes:
        """Return the content of the file that the field names, or else the decoded `<field>-data`."""
        file, data = self.path(field), self.get(f"{field}-data", str)
        if file and data:
            raise KubeconfigError(f"{self} has both {field} and {field}-data; remove one")
        try:
            return file.read_bytes() if file else base64.b64decode(data)
        except OSError as error:
            raise KubeconfigError(f"the {field} of {self} cannot be read: {file}: {error.strerror}") from None
        except ValueError:
            raise KubeconfigError(f"in {self}, {field}-data must be base64") from None


class Choice(NamedTuple):
    cluster: Entry
    user: Entry | None
    """None if the context names a user that no file defines."""
    namespace: str


def files_to_read(explicit: Path | None) -> list[Path]:
    if explicit:
        return [Path(explicit)]
    if listed := os.environ.get("KUBECONFIG"):
        return [Path(name) for name in dict.fromkeys(listed.split(os.pathsep)) if name]
    return [Path(os.environ.get("HOME") or os.environ.get("USERPROFILE", ""), ".kube", "config")]


def choose(configs: Sequence[Entry], context_name: str | None) -> Choice:
    """Return the cluster, user and namespace of a context.

    The first file that sets the current context, or that defines a name, wins. Entries of different files are
    never merged.
    """
    clusters, users, contexts = (
        {name: entry for config in reversed(configs) for name, entry in entries(config, kind).items()}
        for kind in ("cluster", "user", "context")
    )
    name = context_name or next(filter(None, (each.get("current-context", str) for each in configs)), "")
    if name and name not in contexts:
        raise KubeconfigError(f"there is no context {name!r}")
    context = contexts.get(name, Entry("context", name, {}, Path()))
    cluster_name, user_name = context.get("cluster", str), context.get("user", str)
    namespace = context.get("namespace", str) or _pod_namespace() or "default"
    if cluster_name in clusters:
        user = users.get(user_name) if user_name else Entry("user", "", {}, context.file)
        return Choice(clusters[cluster_name], user, namespace)
    if _in_pod():
        return _service_account(namespace)
    if name:
        raise KubeconfigError(f"{context} names the cluster {cluster_name!r}, which is not defined")
    raise KubeconfigError("no current context is set" if configs else "there is no such file")


def read(file: Path) -> Entry:
    try:
        fields = yaml.load(file.read_bytes(), Loader)
    except OSError as error:
        raise KubeconfigError(f"{file} cannot be read: {error.strerror}") from None
    except yaml.YAMLError as error:
        raise KubeconfigError(f"{file} is not YAML: {error}") from None
    if not isinstance(fields, dict | None):
        raise KubeconfigError(f"{file} is not a kubeconfig")
    return Entry("file", str(file), fields or {}, file.absolute())


def entries(config: Entry, kind: str) -> dict[str, Entry]:
    """The clusters, users or contexts of one file, by name."""
    found: dict[str, Entry] = {}
    for each in config.parts(f"{kind}s"):
        name = each.get("name", str)
        if name in found:
            raise KubeconfigError(f"{config} defines the {kind} {name!r} twice; remove one")
        found[name] = Entry(kind, name, each.get(kind, dict), config.file)
    return found


def _in_pod() -> bool:
    address = (os.environ.get(f"KUBERNETES_SERVICE_{part}") for part in ("HOST", "PORT"))
    return all(address) and (SERVICE_ACCOUNT / "token").is_file()


def _pod_namespace() -> str:
    if not _in_pod():
        return ""
    file = SERVICE_ACCOUNT / "namespace"
    return os.environ.get("POD_NAMESPACE") or (file.read_text().strip() if file.exists() else "")


def _service_account(namespace: str) -> Choice:
    host, port = os.environ["KUBERNETES_SERVICE_HOST"], os.environ["KUBERNETES_SERVICE_PORT"]
    server = f"https://[{host}]:{port}" if ":" in host else f"https://{host}:{port}"
    file = SERVICE_ACCOUNT / "token"
    return Choice(
        Entry("cluster", "of this pod", {"server": server, "certificate-authority": "ca.crt"}, file),
        Entry("user", "of this pod", {"tokenFile": "token"}, file),
        namespace,
    )
