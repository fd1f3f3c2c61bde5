"""The operator panel on loopback, over a simulated world: `make demo`."""
