"""Under plain pytest, the fixtures that a project's cases have in `run`, bar the library's own."""

from talon_conformance.suite.conftest import (
    cold,
    cold_operator,
    gate,
    operator,
    pipeline,
    repo,
    triggers,
)

__all__ = ["cold", "cold_operator", "gate", "operator", "pipeline", "repo", "triggers"]
