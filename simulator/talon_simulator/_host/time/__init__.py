"""Virtual time inside a host process: its clocks, its timed waits and its event loop."""
