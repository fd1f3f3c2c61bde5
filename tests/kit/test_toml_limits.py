"""No TOML file costs more to read than its size suggests."""

import resource
import tomllib

import pytest

from talon_conformance._run.baseline_file import BaselineFile
from talon_conformance._scenario import file
from talon_simulator import _toml

LONG_KEY = ".".join("a" * 40_000)


def with_a_gigabyte():
    resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))


@pytest.mark.parametrize(
    ("name", "words", "exits"),
    [
        ("multi_agent.toml", "capture .", 2),
        ("multi_agent.toml", "rehearse .", 2),
        ("s.toml", "replay s.toml", 2),
        ("known.toml", "run --baseline known.toml", 2),
        ("pyproject.toml", "run --target .", 3),
    ],
)
def test_each_command_refuses_a_key_of_very_many_parts(cli, tmp_path, name, words, exits):
    (tmp_path / name).write_text(f"\n{LONG_KEY} = 1\n")
    said = cli(*words.split(), exits=exits, preexec_fn=with_a_gigabyte)
    assert (name in said, "line 2 has more than 32 dotted parts" in said) == (True, True), said


KEY = ".".join("a" * 33)


@pytest.mark.parametrize(
    "text",
    [
        f"[{KEY}]",
        f"[[{KEY}]]",
        f"it = {{ {KEY} = 1 }}",
        KEY.replace("a", '"#\\""') + " = 1",
        KEY.replace("a", "'\"'").replace(".", " .\t") + " = 1",
        f'it = """\\""""" # "\n{KEY} = 1',
        f"it = '''a''''\n{KEY} = 1",
    ],
)
def test_long_key_is_found_however_it_is_written(text):
    tomllib.loads(text)
    with pytest.raises(ValueError, match="dotted parts"):
        _toml.loads(text)


@pytest.mark.parametrize(
    "text",
    [
        f"{KEY[2:]} = 1",
        f'"{KEY}" = "{KEY}" # {KEY}',
        f'it = """\n"" {KEY} \\""" {KEY}"""',
        f"it = '''\n'' {KEY}'''",
        f"it = [{'1.5, ' * 40}]",
    ],
)
def test_dots_elsewhere_are_fine(text):
    assert _toml.loads(text) == tomllib.loads(text)


def test_baseline_is_checked_before_the_slow_parser_sees_it(tmp_path, monkeypatch):
    monkeypatch.delattr("tomlkit.parse")
    (path := tmp_path / "known.toml").write_text('format = 1\nknown_failures."a.b/c" = "why"')
    assert list(BaselineFile.read(path).entries) == ["a.b/c"]


def test_scenario_may_use_toml_1_1(tmp_path):
    head = 'format = 2\ntitle = "t"\nclauses = ["job.status"]\n'
    (path := tmp_path / "s.toml").write_text(head + 'step = [{\n  do = "boot",\n}]')
    assert len(file.read(path).steps) == 1


@pytest.mark.parametrize("value", ["[" * 5000, "{a=" * 5000, "9" * 5000])
@pytest.mark.parametrize("words", ["capture .", "replay multi_agent.toml"])
def test_other_extremes_get_a_message(cli, tmp_path, value, words):
    (tmp_path / "multi_agent.toml").write_text(f"it = {value}")
    assert "multi_agent.toml: " in cli(*words.split(), exits=2)
