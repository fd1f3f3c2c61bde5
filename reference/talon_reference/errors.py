"""The one way to say no."""

from typing import Any

from pydantic import ValidationError


class Refusal(Exception):
    """Becomes a tool's error result with `data` as its keys, or a stage's reason for failing."""

    def __init__(self, message: str, **data: Any) -> None:
        # A workflow keeps only the text of an error, so the code goes there too.
        code = data.get("reason_code")
        super().__init__(f"{code}: {message}" if code else message)
        self.data = data


def first_problem(invalid: ValidationError, *within: str) -> str:
    """Names the key at fault. The value is left out, as it may be a secret."""
    error = invalid.errors()[0]
    key = ".".join(map(str, (*within, *error["loc"])))
    problem = error["msg"].removeprefix("Value error, ")
    return f"{key}: {problem}" if key else problem
