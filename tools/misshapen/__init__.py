"""Shows that nothing a target answers can pass for a fault of the kit."""
