"""Proof that the suite can fail: copies of the reference, each with one bug."""
