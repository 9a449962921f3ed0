"""Kuntur schedules batch work on Kubernetes by matchmaking and fair share."""
