"""A Talon feature for Kestrel Sovereign. `feature` is where a host comes in."""

__version__ = "0.1.0"
