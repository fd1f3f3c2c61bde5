"""The simulated Sovereign: fast, deterministic, and held to the real one by a test."""
