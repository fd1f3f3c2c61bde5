"""The feature's configuration, as the Configure form of Sovereign's console shows and sends it."""

import json
from typing import Any, get_args

from talon_reference.config.document import BrokenConfiguration
from talon_reference.config.model import FeatureConfig, PipelineMode

# The form has a text field for anything but a plain enum, and this is its text for an object.
_UNCHANGED = "[object Object]"


def schema() -> dict[str, Any]:
    whole = FeatureConfig.model_json_schema()
    mode = whole["properties"]["pipeline_mode"]
    # The form preselects the first choice, so that one must opt in to nothing.
    mode["enum"] = ["", *get_args(PipelineMode)]
    mode["anyOf"].append({"const": ""})
    return whole


def read(sent: object, current: FeatureConfig | None) -> object:
    """`sent`, with the text of its `runtime` field turned into a table."""
    if not (isinstance(sent, dict) and isinstance(text := sent.get("runtime"), str)):
        return sent
    if text == _UNCHANGED:
        return sent | {"runtime": current and current.runtime}
    try:
        return sent | {"runtime": json.loads(text) if text.strip() else None}
    except (ValueError, RecursionError):
        raise BrokenConfiguration("runtime must be empty, or an object in JSON") from None
