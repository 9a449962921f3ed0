"""Runs on a lent machine, and reports what its owner is doing."""
