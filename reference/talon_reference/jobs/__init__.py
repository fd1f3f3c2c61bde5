"""Runs of the engine: starting, watching, stopping and remembering them."""
