"""The driving vocabulary of the operator API: its routes, and the keys that the suite reads."""

import itertools
import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from talon_conformance._profiles import require
from talon_conformance.vocabulary import ISSUE, REPO, Row, Talon, installation_of, need
from talon_simulator import calls
from talon_simulator.clock import MINUTE
from talon_simulator.console import Console, Login, Response
from talon_simulator.engine.run import EngineRun
from talon_simulator.errors import TargetFault
from talon_simulator.world import World

__all__ = [
    "API",
    "BATCH",
    "CLAIM",
    "OPERATOR",
    "SELECTION",
    "WORKER_BUDGET_S",
    "Operator",
    "OperatorRun",
    "answered",
    "catalog_for",
]

API = "/api/talon"
"""Where the host feature's routes are."""
OPERATOR = Login()
"""The default login, which may do everything in the boundary `workshop`."""
SELECTION = {
    "repository_id": "kite",
    "boundary_id": "workshop",
    "target_id": "bench",
    "preset_id": "standard",
}
"""The ids in `catalog_for` that a launch picks by default."""
CLAIM = {"mode": "claim", **SELECTION, "issue": ISSUE}
"""The body that launches a claim."""
BATCH = {"mode": "batch", **SELECTION, "batch_id": "spring"}
"""The body that launches a batch."""
WORKER_BUDGET_S = 2 * MINUTE
"""How long a run may take to move on: a lease must run out, and then a worker must look."""


def answered(response: Response, status: int, what: str) -> Row:
    """The JSON object in a response. Fails the case, naming `what`, on any other status."""
    if response.status != status:
        raise TargetFault(
            f"{what} to answer {status}",
            f"{response.status}: {response.text}",
            code=f"http {response.status}",
        )
    return dict(response.json) if isinstance(response.json, dict) else {}


def catalog_for(world: World) -> dict[str, list[Row]]:
    """Two tenants' boundaries, one repository each, three presets and an approved batch."""

    def named(display_name: str, private: Row | None = None, **public: Any) -> Row:
        return {**public, "display_name": display_name, "private": private or {}}

    def preset(name: str, modes: list[str], **policy: Any) -> Row:
        return named(name.title(), policy, preset_id=name, permitted_launch_modes=modes)

    catalog: dict[str, list[Row]] = {"boundaries": [], "repositories": [], "targets": []}
    for boundary, repo, target in (("workshop", REPO, "bench"), ("yard", "globex/sail", "shed")):
        tenant, name = repo.split("/")
        place = {"github": repo, "path": str(world.git.workspace_path(repo))}
        within = {"boundary_id": boundary}
        catalog["boundaries"] += [named(boundary.title(), None, **within)]
        catalog["repositories"] += [
            named(name.title(), place, repository_id=name, role="product", **within)
        ]
        catalog["targets"] += [
            named(
                target.title(), {"tenant": tenant}, target_id=target, target_kind="local", **within
            )
        ]
    gates = {
        "required_gates": ["demo", "eye", "claude-review"],
        "quality_commands": ["make lint", "x; y"],
    }
    catalog["presets"] = [
        preset("standard", ["claim", "batch"], backend="claude", model="opus"),
        preset("thorough", ["claim"], backend="claude", model="sonnet", **gates),
        preset("codex", ["claim"], backend="codex", model="gpt-5"),
    ]
    catalog["batches"] = [
        named("Spring", {"prd": Talon(world).prd()}, batch_id="spring", **SELECTION)
    ]
    return catalog


class Operator:
    """The host feature, as someone at its console."""

    def __init__(self, world: World) -> None:
        """Sets up `world.console` with a working configuration. Call `boot` next."""
        self.world = world
        """The world that it is in."""
        self.console: Console = world.console
        """The host process."""
        self.state_root = self.console.directory / "state"
        """The `operator_state_path` of its configuration."""
        self.console.setup.catalog = catalog_for(world)
        self.console.setup.talon = {
            "config_path": str(world.settings.path),
            "runtime": world.runtime(),
            "operator_state_path": str(self.state_root),
        }
        self._keys = (f"key-{number}" for number in itertools.count())

    def boot(self, **talon: Any) -> "Operator":
        """Start or restart the host, with these keys in its `talon` mapping. None removes one."""
        require("operator")
        merged = self.console.setup.talon | talon
        self.console.setup.talon = {key: v for key, v in merged.items() if v is not None}
        if self.console.running:
            self.console.crash()
        self.console.boot()
        return self

    def upgrade(self, target: str) -> "Operator":
        """Restart the host on another target, named as for `--target`. Its state stays."""
        self.console.installation = installation_of(target, self.world)
        return self.boot()

    def get(self, path: str, login: Login | None = OPERATOR) -> Response:
        """Request a path below `API`. With None for `login`, nobody is logged in."""
        return self.console.request("GET", API + path, login.headers() if login else {})

    def headers(self, login: Login | None = OPERATOR, key: str | None = None) -> dict[str, str]:
        """Those of a POST. The idempotency key is new, unless you give one."""
        ours = {"content-type": "application/json", "idempotency-key": key or next(self._keys)}
        return ours | (login.headers() if login else {})

    def post(
        self, path: str, body: Any, login: Login | None = OPERATOR, key: str | None = None
    ) -> Response:
        """Send `body` as JSON to a path below `API`. Repeat a `key` to repeat a request."""
        content = json.dumps(body).encode()
        return self.console.request("POST", API + path, self.headers(login, key), content)

    def accept(self, body: Row = CLAIM, login: Login = OPERATOR, **changes: Any) -> "OperatorRun":
        """Launch, and do not wait for the engine."""
        before = len(self.world.engine.runs)
        accepted = answered(self.post("/runs", body | changes, login), 202, "the launch")
        run_id = need(accepted, "run_id", "the launch's answer", str)
        return OperatorRun(self, run_id, before, login)

    def launch(self, body: Row = CLAIM, login: Login = OPERATOR, **changes: Any) -> "OperatorRun":
        """`accept`, and let time pass until the engine has started and the run is running."""
        run = self.accept(body, login, **changes)
        run.engine()
        run.reach("running")
        return run

    def listed(self, query: str = "", login: Login = OPERATOR) -> list[str]:
        """The ids on one page of `GET /runs`. A `query` begins with `?`."""
        page = answered(self.get(f"/runs{query}", login), 200, "the listing")
        runs = need(page, "runs", "the listing", list)
        return [need(run, "run_id", "a listed run", str) for run in runs]

    def files(self) -> dict[Path, bytes]:
        """The content of each file that the host feature keeps."""
        return self.console.state_files()


@dataclass
class OperatorRun:
    """A run that an operator launched, from `Operator.accept` or `Operator.launch`."""

    operator: Operator
    """Who launched it."""
    id: str
    """Its `run_id`."""
    launches_before: int
    """Internal: how many engines had started before it."""
    login: Login = OPERATOR
    """The login with which it is read and controlled."""

    def engine(self) -> EngineRun:
        """Let time pass until its engine has started, and give that."""
        return Talon(self.operator.world).await_engine(self.launches_before, WORKER_BUDGET_S)

    def get(self, below: str = "") -> Response:
        """Request its page, or a path below that such as `/logs`."""
        return self.operator.get(f"/runs/{self.id}{below}", self.login)

    @property
    def detail(self) -> Row:
        """Its page, which must answer 200."""
        return answered(self.get(), 200, "the run's page")

    @property
    def projection(self) -> Row:
        """What `workflows.runs` holds, whatever the target's own routes say."""
        return dict(self.operator.console.ask(calls.Projection(self.id, self.login.headers())))

    @property
    def state(self) -> str:
        """The state in its `projection`."""
        return str(self.projection["state"])

    def reach(self, *states: str) -> None:
        """Let time pass until it is in one of these states, or fail the case."""
        world = self.operator.world
        deadline = world.clock.seconds + WORKER_BUDGET_S
        while (state := self.state) not in states:
            if world.clock.seconds >= deadline:
                raise TargetFault(
                    f"the run to become {' or '.join(states)}",
                    f"it is {state}",
                    code=f"state {state}",
                )
            world.advance(4)

    def control(self, action: str, login: Login | None = None, key: str | None = None) -> Response:
        """Send `pause`, `resume` or `cancel` through the target's route."""
        path = f"/runs/{self.id}/controls/{action}"
        return self.operator.post(path, {}, login or self.login, key)

    def control_in_workflows(self, action: str, stage_id: str | None = None) -> bool:
        """Send a control through Workflows' own panel. False if it conflicts."""
        key = f"workflows-{len(self.operator.world.trace)}"
        return bool(
            self.operator.console.ask(
                calls.Control(self.id, action, stage_id, key, self.login.headers())
            )
        )

    def artifacts(self) -> dict[str, Response]:
        """Download each of its artifacts, by id."""
        return {name: self.get(f"/artifacts/{name}") for name in self.projection["artifacts"]}
