"""Turns the evidence in a project into a scenario that is fit to share."""
