"""The Talon engine and the other programs that a target can run in a world."""
