"""A stateful model of the parts of GitHub that a Talon feature uses."""

__all__: list[str] = []
