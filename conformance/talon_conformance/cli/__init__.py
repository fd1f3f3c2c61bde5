"""The `talon-conformance` command."""

__all__: list[str] = []
