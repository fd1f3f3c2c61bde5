"""The host's services. Each is looked up at each use, since it may start later or go away."""

import inspect
from datetime import UTC, datetime, timedelta
from typing import Any

from kestrel_sdk.operator import (
    OperatorAuthorizationError,
    OperatorContext,
    ServiceRequirement,
    ServiceScope,
)

from talon_reference.errors import Refusal
from talon_reference.operator.config import HostConfig


class Unavailable(Exception):
    """Trying again later may help."""


class Services:
    def __init__(self, registry: Any, config: HostConfig) -> None:
        self._registry = registry
        self._resolver = config.operator_context_resolver
        self._resolver_at_start = config.execution_context_resolver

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
        return self._require("claws.catalog", "1.1.0")

    async def context_of(self, request: Any) -> OperatorContext:
        policy = self.find("claws.catalog", "1.3.0")
        resolve = self._resolver or getattr(policy, "resolve_operator_context", None)
        if resolve is None:
            raise OperatorAuthorizationError("there is no resolver, and no claws.catalog>=1.3.0")
        context = resolve(request)
        context = await context if inspect.isawaitable(context) else context
        if not isinstance(context, OperatorContext):
            raise OperatorAuthorizationError("the host's policy grants this request nothing")
        context.require_fresh()
        return context

    async def authorize_start(self, launch: Any) -> None:
        """Ask the host's policy, if it has one for this, whether the launch is still allowed."""
        if self._resolver_at_start is None:
            return
        intent = {
            "run_id": launch.run_id,
            "mode": launch.kind.removeprefix("talon."),
            "principal_id": launch.initiated_by,
            "tenant_id": launch.tenant_id,
            **{
                key: getattr(launch.target, key)
                for key in ("target_id", "boundary_id", "capability")
            },
        }
        try:
            context = self._resolver_at_start(intent)
            launch.authorize(await context if inspect.isawaitable(context) else context)
        except Exception as error:  # a policy that breaks has allowed nothing
            raise Refusal(f"its operator may no longer launch it ({error})") from None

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
