"""Observes the target: its calls, log, exceptions and coverage."""
