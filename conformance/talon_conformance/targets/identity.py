"""What tells one build of a feature from another."""

from pydantic import BaseModel

__all__ = ["TargetIdentity"]


class TargetIdentity(BaseModel):
    """What a report says of its target."""

    name: str
    """The distribution's name."""
    version: str
    """The distribution's version."""
    digest: str
    """A hash of its code, which tells two builds of one version apart."""
