"""Modules that a variant adds to its copy of the reference."""
