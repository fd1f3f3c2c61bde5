"""The host's services. Each is looked up at each use, since it may start later or go away."""

from datetime import UTC, datetime, timedelta
from typing import Any

from kestrel_sdk.operator import (
    OperatorAuthorizationError,
    OperatorContext,
    ServiceRequirement,
    ServiceScope,
)

from talon_reference.operator.agents import Agents
from talon_reference.operator.authority import Authority, resolved
from talon_reference.operator.built_in import BuiltInCatalog
from talon_reference.operator.config import HostConfig


class Unavailable(Exception):
    """Trying again later may help."""


NEEDS_RUNS = ServiceRequirement("workflows.runs", "1.0.0", ServiceScope.HOST)


class Services:
    def __init__(self, registry: Any, config: HostConfig) -> None:
        self._registry = registry
        self._built_in = BuiltInCatalog(config) if config.catalog else None
        if self._built_in and not config.operator_context_resolver:
            at_start = config.execution_context_resolver or self._built_in.context_at_start
            login = {
                "operator_context_resolver": self._built_in.resolve_operator_context,
                "execution_context_resolver": at_start,
            }
            config = config.model_copy(update=login)
        self._resolver = config.operator_context_resolver
        self.agents = Agents(config)
        self.authority = Authority(self.context_of, config.execution_context_resolver)

    def find(self, name: str, minimum: str) -> Any:
        wanted = ServiceRequirement(name, minimum, ServiceScope.HOST)
        return None if self._registry is None else self._registry.resolve_compatible_service(wanted)

    @property
    def has_runs(self) -> bool:
        return self.find("workflows.runs", "1.0.0") is not None

    @property
    def runs(self) -> Any:
        return self._require("workflows.runs", "1.0.0")

    @property
    def catalog(self) -> Any:
        return self._built_in or self._require("claws.catalog", "1.1.0")

    async def context_of(self, request: Any) -> OperatorContext:
        policy = self.find("claws.catalog", "1.3.0")
        resolve = self._resolver or getattr(policy, "resolve_operator_context", None)
        if resolve is None:
            raise OperatorAuthorizationError(
                "nothing can identify the caller, since the host has no claws.catalog>=1.3.0; "
                'set catalog = "built-in" under [host.features.talon] in multi_agent.toml'
            )
        context = await resolved(resolve, request)
        if not isinstance(context, OperatorContext):
            raise OperatorAuthorizationError("the host's policy grants this request nothing")
        context.require_fresh()
        return context

    def _require(self, name: str, minimum: str) -> Any:
        if (service := self.find(name, minimum)) is None:
            raise Unavailable(f"the host offers no {name}>={minimum}")
        return service


def worker_context(tenant_id: str, boundary_id: str, mode: str) -> OperatorContext:
    """A lease ends when its run is paused or cancelled. With this the worker can see which, and
    leave a cancelled run its evidence. It can neither launch nor control."""
    now = datetime.now(UTC)
    return OperatorContext(
        principal_id="talon-worker",
        tenant_id=tenant_id,
        granted_actions=frozenset({"run.read", "run.attach"}),
        granted_capabilities=frozenset({f"talon.{mode}"}),
        permitted_boundary_ids=frozenset({boundary_id}),
        correlation_id="talon-worker",
        issued_at=now - timedelta(minutes=1),
        expires_at=now + timedelta(minutes=5),
    )
