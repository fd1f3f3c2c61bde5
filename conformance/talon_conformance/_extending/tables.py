"""Checks the tables of a project's TOML files. Each complaint names the file and the key."""

from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    StringConstraints,
    ValidationError,
    model_validator,
)

from talon_conformance import _files
from talon_conformance.errors import BadInput, unknown

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Texts = Annotated[list[Text], BeforeValidator(lambda it: [it] if isinstance(it, str) else it)]
"""One name may stand without brackets."""


class Table(BaseModel):
    model_config = ConfigDict(strict=True)

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            raise ValueError("it must be a table")
        if strangers := values.keys() - cls.model_fields.keys():
            raise ValueError(str(unknown("key", min(strangers), cls.model_fields)))
        return values


Model = TypeVar("Model", bound=Table)


def checked(model: type[Model], values: Any, place: str) -> Model:
    try:
        return model.model_validate(values)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        # As in "flag 2: name: ", since people count tables from 1.
        keys = "".join(f" {it + 1}" if isinstance(it, int) else f": {it}" for it in error["loc"])
        problem = error["msg"].removeprefix("Value error, ")
        if error["type"] == "list_type" and isinstance(error["input"], dict):
            problem = f"write [[{error['loc'][-1]}]], with two brackets"
        raise BadInput(f"{place}{keys}: {problem}") from None


def read(model: type[Model], path: Path) -> Model:
    values = _files.read_toml(path)
    try:
        _files.refuse_newer_format(values)
    except BadInput as error:
        raise BadInput(f"{path}: {error}") from None
    return checked(model, values, str(path))
