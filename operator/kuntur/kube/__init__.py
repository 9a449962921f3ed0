"""Talking to a Kubernetes API server."""

from typing import Any

Object = dict[str, Any]
"""It is here so that a command which needs no cluster can name it without loading a client."""
