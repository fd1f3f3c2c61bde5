"""Scenario files: incidents written as steps, and replayed against any target."""
