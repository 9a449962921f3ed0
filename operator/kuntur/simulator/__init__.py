"""Runs manifests through the scheduling core on a virtual clock."""
