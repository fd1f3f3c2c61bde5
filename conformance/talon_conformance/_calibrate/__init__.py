"""Compares the simulator with a real engine, its logs, and saved answers of GitHub."""
