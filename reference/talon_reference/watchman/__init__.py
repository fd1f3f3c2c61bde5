"""Tells the agent, once, of whatever stops its work and would otherwise go unnoticed."""
