"""Where this machine gets its packages, for builds that cannot see its settings."""

import ast
import shutil
import sys

from tests.e2e.commands import run

# The others may name folders that a build does not have.
_PIP_NETWORK = ("index-url", "proxy", "trusted-host", "cert", "timeout", "default-timeout")
_PIP_SECTIONS = ("global", "install", ":env:")
_CERTIFICATES = "/etc/pip.crt"


def debian_mirror(suite):
    """None where apt does not know the suite."""
    if not shutil.which("apt-get"):
        return None
    query = ["--no-release-info", "--format=$(REPO_URI)", f"Release: {suite}"]
    return next(iter(run("apt-get", "indextargets", *query).split()), None)


def apt_proxies():
    """As environment variables."""
    if not shutil.which("apt-config"):
        return {}
    found = {
        f"{scheme}_proxy": run("apt-config", "dump", "--format=%v%n", f"Acquire::{scheme}::Proxy")
        for scheme in ("http", "https")
    }
    return {name: value.splitlines()[0] for name, value in found.items() if value.startswith("http")}


def pip_volumes(folder):
    """Options that lend pip's settings to a build's steps. Unlike arguments, they stay out of the image."""
    listed = dict(
        line.split("=", 1) for line in run(sys.executable, "-m", "pip", "config", "list").splitlines()
    )
    settings = {
        name: ast.literal_eval(listed[key])
        for section in _PIP_SECTIONS
        for name in _PIP_NETWORK
        if (key := f"{section}.{name}") in listed
    }
    lent = {folder / "pip.conf": "/etc/pip.conf"}
    if "cert" in settings:
        lent[settings["cert"]] = _CERTIFICATES
        settings["cert"] = _CERTIFICATES
    lines = ["[global]", *(f"{name} = {value}" for name, value in settings.items())]
    (folder / "pip.conf").write_text("\n".join(lines))
    return [f"--volume={source}:{target}:ro" for source, target in lent.items()]
