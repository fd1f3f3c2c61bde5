"""Workspaces, and the checkouts that the engine makes of them."""
