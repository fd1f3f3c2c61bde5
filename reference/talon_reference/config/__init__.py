"""What the operator has configured: the feature's own keys, and the TOML file they name."""
