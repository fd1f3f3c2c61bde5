"""Plays a project's agents for a week, and says why any would not dispatch."""
