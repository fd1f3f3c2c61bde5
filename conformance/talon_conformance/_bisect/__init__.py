"""Finds the release or commit at which an outcome changes."""
