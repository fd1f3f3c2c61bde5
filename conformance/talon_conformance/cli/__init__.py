"""The `talon-conformance` command."""
