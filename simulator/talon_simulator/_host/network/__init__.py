"""Sends a host's requests to the world's GitHub, and refuses every other connection."""
