"""The start of a Talon feature. docs/implementers.md says what to add."""
