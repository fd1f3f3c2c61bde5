"""The pytest plug-in that collects a project's cases and scenario files, in `run` or without."""

from collections.abc import Generator, Iterator
from pathlib import Path
from typing import Any

import pytest

from talon_conformance._extending import code, folder
from talon_conformance._run import marks
from talon_conformance._scenario import file
from talon_conformance.errors import BadInput
from talon_conformance.extend import clause, play
from talon_simulator.world import World


def pytest_configure(config: pytest.Config) -> None:
    for line in marks.HELP:
        config.addinivalue_line("markers", line)


@pytest.hookimpl(tryfirst=True)
def pytest_collection(session: pytest.Session) -> None:
    # `run` loads no conftest.py, since one above the folder must not bear on a verdict.
    if session.config.option.noconftest and (own := folder.loaded()):
        for path, module in own.conftests().items():
            session.config.pluginmanager.register(module, str(path))


def pytest_collect_file(file_path: Path, parent: pytest.Collector) -> pytest.File | None:
    own = folder.loaded_path()
    if own and file_path.is_relative_to(own / folder.SCENARIOS) and file.is_scenario(file_path):
        return ScenarioFile.from_parent(parent, path=file_path)
    return None


class ScenarioFile(pytest.File):
    def collect(self) -> Iterator[pytest.Item]:
        path, own = self.path, folder.loaded_path()
        assert own is not None
        try:
            scenario = file.read(code.shown(path))
        except BadInput as error:
            raise self.CollectError(str(error)) from None
        if not scenario.clauses:
            raise self.CollectError(f"{scenario.source}: `clauses`: name at least one")

        def case(world: World) -> None:
            play(world, path)

        case.__doc__ = f"{scenario.title.rstrip('.')}."
        name = path.relative_to(own / folder.SCENARIOS).with_suffix("")
        item = pytest.Function.from_parent(self, name=f"scenario[{name}]", callobj=case)
        item.add_marker(clause(scenario.clauses[0]))
        yield item


@pytest.hookimpl(wrapper=True)
def pytest_pycollect_makeitem(collector: pytest.Collector) -> Generator[None, Any, Any]:
    made = yield
    for item in made if isinstance(made, list) else []:
        if isinstance(item, pytest.Item) and folder.holds(item.path):
            place = f"{code.shown(item.path)}: {item.name}"
            if not (marker := item.get_closest_marker("clause")) or not marker.args:
                raise collector.CollectError(f'{place} names no clause; add @clause("ID")')
            try:
                marks.Marks.of(item)  # which refuses a name that it does not know
            except BadInput as error:
                raise collector.CollectError(f"{place}: {error}") from None
    return made
