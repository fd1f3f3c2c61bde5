"""Records all that a target does in each case, and tells how two targets differ."""
