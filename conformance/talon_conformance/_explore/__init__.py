"""Random stories, checked against the invariants and shrunk to scenario files."""
