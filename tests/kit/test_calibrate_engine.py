"""`calibrate --engine` reads an engine's help in each common style, and names what differs."""

import dataclasses
import json
import sys

import pytest

from talon_conformance._calibrate import engine
from talon_conformance._calibrate.findings import Findings
from talon_conformance._extending import engine_file
from talon_conformance.errors import BadInput
from talon_simulator.engine import _arguments
from talon_simulator.engine.interface import Additions, Flag

STAND_IN = """
import argparse, enum, inspect, json, pathlib, sys
style, commands = json.loads(pathlib.Path(sys.argv[0] + ".json").read_text())
HELP = "CI needs it; see --resume needs --worktree, " * 3
if style == "argparse":
    parser = argparse.ArgumentParser()
    subparsers = parser.add_subparsers()
    for name, flags in commands.items():
        command = subparsers.add_parser(name, help="does a thing")
        for it in flags:
            rules = {"choices": it["choices"] or None, "required": it["required"]}
            rules = rules if it["takes_value"] else {"action": "store_true"}
            command.add_argument(it["name"], *["-r"] * (it["name"] == "--repo"), help=HELP, **rules)
    parser.parse_args()
elif style == "click":
    import click
    group = click.Group()
    for name, flags in commands.items():
        options = [
            click.Option(
                [it["name"]], is_flag=not it["takes_value"], required=it["required"], help=HELP,
                type=click.Choice(it["choices"]) if it["choices"] else None,
            )
            for it in flags
        ]
        group.add_command(click.Command(name, params=options, help="Does a thing."))
    group()
else:
    import typer
    app = typer.Typer()
    for name, flags in commands.items():
        def function(**_): "Does a thing."
        function.__signature__ = inspect.Signature([
            inspect.Parameter(
                f"p{n}", inspect.Parameter.KEYWORD_ONLY,
                default=typer.Option(... if it["required"] else None, it["name"], help=HELP),
                annotation=enum.Enum("C", {c: c for c in it["choices"]}) if it["choices"]
                else str if it["takes_value"] else bool,
            )
            for n, it in enumerate(flags)
        ])
        app.command(name)(function)
    app()
"""
PLANTED = [
    "claim: the engine has --effort, and the simulator does not",
    "claim: the simulator has --eye-check, and the engine does not",
    "claim --self-review: it takes a value in the engine, and none in the simulator",
    "claim --backend: the engine takes claude, codex, gemini",
    "iterate --repo-dir: it is required in the engine, and optional in the simulator",
    "batch: the engine has --max-iterations, and the simulator does not",
    "the engine has the subcommand review, and the simulator does not",
]


def program(directory, source):
    path = directory / "kestrel-talon"
    path.write_text(f"#!{sys.executable}\n{source}")
    path.chmod(0o755)
    return path


def changed_engine(directory, style):
    commands = _arguments.interface()
    claim = commands["claim"]
    del claim["--eye-check"]
    claim["--effort"] = Flag("--effort", (), takes_value=True, choices=("low", "high"))
    claim["--self-review"] = Flag("--self-review", (), takes_value=True)
    claim["--backend"] = Flag("--backend", (), True, ("claude", "codex", "gemini"))
    commands["iterate"]["--repo-dir"] = Flag("--repo-dir", (), takes_value=True, required=True)
    commands["batch"]["--max-iterations"] = Flag("--max-iterations", (), takes_value=True)
    commands["review"] = {"--deep": Flag("--deep", ())}
    plain = {name: list(map(dataclasses.asdict, it.values())) for name, it in commands.items()}
    (directory / "kestrel-talon.json").write_text(json.dumps([style, plain]))
    return program(directory, STAND_IN)


@pytest.mark.parametrize("style", ["argparse", "click", "typer"])
def test_each_planted_difference_is_named_and_nothing_else(tmp_path, style):
    real = engine.interface_of(changed_engine(tmp_path, style))
    engine.compare(real, Additions(), findings := Findings())
    assert [it for it in PLANTED if not any(it in line for line in findings.differences)] == []
    assert len(findings.differences) == len(PLANTED)
    assert findings.standing_of("batch-bound") == "confirmed"

    (file := tmp_path / "engine.toml").write_text("# Ours.\n")
    engine_file.add(file, engine.lacking(real, Additions()))
    engine.compare(real, engine_file.read(file), after := Findings())
    assert after.differences == [PLANTED[1]]
    assert file.read_text().startswith("# Ours.\n")


def test_simulated_engine_differs_in_nothing(tmp_path):
    texts = {it: _arguments.help_for([it, "--help"]) for it in _arguments.interface()}
    texts["--help"] = _arguments.help_for(["--help"])
    real = engine.interface_of(program(tmp_path, f"import sys; print({texts!r}[sys.argv[1]])"))
    engine.compare(real, Additions(), findings := Findings())
    assert findings.differences == []
    assert real.keys() == _arguments.interface().keys()


def test_engine_gets_no_secret_and_only_requests_for_help(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_TOKEN", "secret")
    log = tmp_path / "calls"
    source = f"""import os, sys
print(sys.argv[-1], "GITHUB_TOKEN" in os.environ, file=open({str(log)!r}, "a"))
print("usage:", sys.argv, "\\n\\n  --repo R  it")"""
    engine.interface_of(program(tmp_path, source))
    assert set(log.read_text().splitlines()) == {"--help False"}


def test_engine_whose_help_fails_is_bad_input_and_is_not_quoted(tmp_path):
    with pytest.raises(BadInput, match="--help exited with 1") as refusal:
        engine.interface_of(program(tmp_path, "raise SystemExit('a secret')"))
    assert "secret" not in str(refusal.value).replace(str(tmp_path), "")


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ('[[flag]]\nname = "effort"\ncommands = ["claim"]', "flag 1: name: "),
        ('[[flag]]\nname = "--a"\ncommands = ["clam"]', "flag 1: commands: .*nearest is 'claim'"),
        ('[[flag]]\nname = "--a"\ncommands = ["claim"]\nvalue = true', "nearest is 'takes_value'"),
        ('[[flag]]\nname = "--repo"\ncommands = ["claim"]\ntakes_value = "no"', "takes_value: "),
        ("format = 2", "newer than this kit"),
    ],
)
def test_mistake_in_engine_file_is_named_with_its_key(tmp_path, text, complaint):
    (file := tmp_path / "engine.toml").write_text(text)
    with pytest.raises(BadInput, match=f"engine.toml: .*{complaint}"):
        engine_file.read(file)
