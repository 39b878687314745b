"""The one exception that stands for a user's mistake."""

from typing import Any


class UserError(Exception):
    """Something the user can put right. The command prints it as one line and exits with status 2."""


def first_problem(error: Any) -> str:
    """Words a pydantic `ValidationError` as `field: cause`."""
    problem = error.errors(include_url=False)[0]
    field = ".".join(str(part) for part in problem["loc"])
    cause = problem["msg"].removeprefix("Value error, ")
    return f"field '{field}': {cause}" if field else cause
