"""Whether the person who launched a queued run may still do so, when its turn comes."""

import inspect
import time
from collections.abc import Callable
from typing import Any

from kestrel_sdk.operator import OperatorContext

from talon_reference.errors import Refusal


async def resolved(resolve: Callable[..., Any], argument: Any) -> Any:
    answer = resolve(argument)
    return await answer if inspect.isawaitable(answer) else answer


class Authority:
    def __init__(
        self, of_request: Callable[[Any], Any], at_start: Callable[..., Any] | None
    ) -> None:
        self._of_request, self._at_start = of_request, at_start
        self._requests: dict[tuple[str, str, str], Any] = {}
        """By tenant, person and boundary, the latest request that was allowed to launch. It holds
        a login, so it is never stored."""

    def note(self, request: Any, context: OperatorContext) -> None:
        for boundary in context.permitted_boundary_ids:
            key = (context.tenant_id, context.principal_id, boundary)
            # After a restart, a request that may not launch is the only news of that person.
            if context.allows_action("run.launch") or key not in self._requests:
                self._requests[key] = request

    async def authorize_start(self, launch: Any, granted_until: float) -> None:
        """The host's policy is asked again, about the launch or else the person's last request."""
        key = (launch.tenant_id, launch.initiated_by, launch.target.boundary_id)
        if not (self._at_start or key in self._requests):
            if time.time() < granted_until:
                return
            raise Refusal("its operator's grant has expired", state="operator_not_seen")
        try:
            if self._at_start:
                launch.authorize(await resolved(self._at_start, _intent_of(launch)))
            else:
                launch.authorize(await self._of_request(self._requests[key]))
        except Exception as error:  # a policy that breaks has allowed nothing
            raise Refusal(f"its operator may no longer launch it ({error})") from None


def _intent_of(launch: Any) -> dict[str, str]:
    return {
        "run_id": launch.run_id,
        "mode": launch.kind.removeprefix("talon."),
        "principal_id": launch.initiated_by,
        "tenant_id": launch.tenant_id,
        **{key: getattr(launch.target, key) for key in ("target_id", "boundary_id", "capability")},
    }
