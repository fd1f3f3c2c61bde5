"""The simulated Talon engine, `kestrel-talon`."""

__all__: list[str] = []
