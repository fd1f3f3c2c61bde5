"""Judges a Talon feature against its contract."""

from importlib.metadata import version

__all__ = ["__version__"]

__version__ = version("talon-conformance")
"""The kit's version."""
