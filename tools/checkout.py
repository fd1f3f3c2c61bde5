"""Where this checkout keeps things."""

from pathlib import Path

ROOT = Path(__file__).parents[1]


def release(version):
    return f"kestrel-feature-talon=={version}"


def baseline_of(version):
    return ROOT / "fixtures" / "baselines" / f"kestrel-feature-talon-{version}.toml"
