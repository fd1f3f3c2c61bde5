"""Reads a Sovereign project. It changes nothing there, runs nothing, and keeps no secret."""
