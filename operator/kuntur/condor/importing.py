"""From a file to manifests."""

import re
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from kuntur.api.names import API_VERSION
from kuntur.condor.options import Options
from kuntur.errors import UserError


@dataclass(frozen=True)
class Imported:
    manifests: list[dict[str, Any]]
    warnings: list[str]


def is_condor(text: str) -> bool:
    lines = (line.strip() for line in text.removeprefix("\ufeff").splitlines())
    first = next((line for line in lines if line and not line.startswith("#")), "")
    return bool(re.match(r"[+\w.]+\s*=|(queue|job)(\s+[^:\s]|$)", first, re.I))


def import_file(path: Path, options: Options) -> Imported:
    text = path.read_text(encoding="utf-8-sig")
    values = {key.lower(): value.strip() for key, value in re.findall(r"^\s*(\w+)\s*=(.*)", text, re.M)}
    queue = re.search(r"^\s*queue *(\d*)\s*$", text, re.I | re.M)
    image = values.get("container_image") or options.image
    if not (queue and image and "executable" in values):
        raise UserError(f"{path}:1: it needs an executable, `queue N` and an image; pass --image")
    arguments = re.sub(r"\$\(proc(ess|id)\)", "$(KUNTUR_INDEX)", values.get("arguments", ""), flags=re.I)
    container = {"name": "task", "image": image, "command": [values["executable"], *arguments.split()]}
    stem = re.sub("[^a-z0-9]+", "-", path.stem.lower()).strip("-")[:40] or "batch"
    name = options.name or f"{stem}-{options.cluster or secrets.randbelow(10**8)}"
    spec = {"count": int(queue[1] or 1), "template": {"spec": {"containers": [container]}}}
    return Imported(
        [{"apiVersion": API_VERSION, "kind": "Job", "metadata": {"name": name}, "spec": spec}], []
    )
