"""Judges a Talon feature against its contract."""

from importlib.metadata import version

__version__ = version("talon-conformance")
