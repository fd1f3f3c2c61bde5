"""What tells one build of a feature from another."""

from pydantic import BaseModel

__all__ = ["TargetIdentity"]


class TargetIdentity(BaseModel):
    name: str
    version: str
    digest: str
