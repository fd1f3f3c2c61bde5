"""The JSON Schema of a scenario file, for editors."""

import inspect
from typing import Any

from talon_conformance import catalogue
from talon_conformance._scenario.file import Header
from talon_conformance._scenario.steps import VERBS

_STEP = {"$ref": "#/$defs/step"}


def schema() -> dict[str, Any]:
    verbs = []
    for kind, models in VERBS.items():
        for verb, model in sorted(models.items()):
            own = model.model_json_schema()
            meaning = " ".join((inspect.getdoc(model) or "").split())
            properties = {kind: {"const": verb, "description": meaning}} | own["properties"]
            if "step" in properties:
                properties["step"] = {"type": "array", "items": _STEP}
            required = [kind, *own.get("required", [])]
            verbs.append(
                {"type": "object", "title": verb, "properties": properties}
                | {"required": required, "additionalProperties": False}
            )
    whole = Header.model_json_schema()
    whole["title"] = "A talon-conformance scenario"
    whole["properties"]["clauses"]["items"] = {"enum": list(catalogue.CLAUSES)}
    whole["properties"]["step"]["items"] = _STEP
    definitions = {"step": {"oneOf": verbs}, "JsonValue": {}}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        **whole,
        "$defs": definitions,
    }
