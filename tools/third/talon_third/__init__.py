"""A Talon feature for the profiles `core` and `pipeline`."""
