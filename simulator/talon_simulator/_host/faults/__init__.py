"""Faults that hit a target from outside its code."""
