"""Reads HTCondor submit and DAG files."""
