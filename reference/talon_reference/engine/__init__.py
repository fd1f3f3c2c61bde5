"""The `kestrel-talon` program: what it is told, and what it says."""
