"""The start of a Talon feature. docs/implementing/tutorial.md says what to add."""
