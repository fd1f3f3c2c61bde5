"""The simulated Talon engine, `kestrel-talon`."""
