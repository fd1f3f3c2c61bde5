"""Simulated programs: real executables whose processes do only what the world tells them."""

__all__: list[str] = []
