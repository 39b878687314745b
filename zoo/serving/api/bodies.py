"""What requests hold and what replies give."""

from typing import Annotated, Any

from pydantic import Base64Bytes, BaseModel, BeforeValidator, ConfigDict, Field, SerializeAsAny, model_validator

from zoo.retrieval.sources import encodable
from zoo.serving.api.limits import MAX_DOCUMENTS
from zoo.tasks.types import Answer, Exchange, Question


class Body(BaseModel):
    """A key that had no effect would pass for one that worked, so an unknown one is refused."""

    model_config = ConfigDict(extra="forbid")

    @model_validator(mode="before")
    @classmethod
    def _checked(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        if unknown := [key for key in value if key not in cls.model_fields]:
            raise ValueError(f"unknown key {unknown[0][:100]!r}; the keys are {', '.join(cls.model_fields)}")
        return {key: _without_surrogates(item) for key, item in value.items()}


def _without_surrogates(value: Any) -> Any:
    """JavaScript makes half a pair whenever it cuts a string inside an emoji."""
    return encodable(value) if isinstance(value, str) else value


class Text(Body):
    text: str
    title: str = ""
    name: str | None = Field(default=None, description="What evidence calls it. By default its title or its place.")
    page: int | None = Field(default=None, ge=0, le=1_000_000)
    warnings: list[str] = Field(
        default=[], description="From /api/extract: what could not be read, such as scans. The first page has them all."
    )


def _as_mapping(value: Any) -> Any:
    return {"text": value} if isinstance(value, str) else value


TextOrString = Annotated[Text, BeforeValidator(_as_mapping, json_schema_input_type=str | Text)]


class Sourced(Body):
    documents: list[TextOrString] = Field(default=[], max_length=MAX_DOCUMENTS)
    server_documents: bool | None = Field(
        default=None, description="Whether to read the server's own documents. By default, only if none are sent."
    )


class Turn(Body):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    question: Question
    answer: Question

    def exchange(self) -> Exchange:
        return Exchange(question=self.question, answer=self.answer)


class Asking(Sourced):
    question: Question
    history: list[Turn] = Field(default=[], max_length=50)
    scenario: str = ""


class ChatState(Body):
    """The last exchange. The client holds it, so that one visitor's conversation cannot reach another."""

    question: Question
    history: list[Turn] = Field(max_length=50)
    scenario: str
    answer: dict[str, Any]


class Saying(Sourced):
    message: Question
    state: ChatState | None = Field(default=None, description="The state from the previous reply.")


class Reply(BaseModel):
    answer: SerializeAsAny[Answer]
    notes: list[str]
    state: ChatState
    left_out: list[str] = Field(description="The server's own files that were not read, and why.")


class Upload(Body):
    name: str = Field(max_length=255)
    content: Base64Bytes


class NameSearch(Body):
    search: str = Field(default="", description="Lists only the names that hold this, in any case.")


class Listing(BaseModel):
    count: int = Field(description="How many documents the server has.")
    matches: int = Field(description="How many of them the search finds.")
    names: list[str] = Field(description="The first of those.")
    left_out: list[str] = Field(description="The server's own files that were not read, and why.")
    example: str | None = Field(description="A question to try on them.")


class Place(Body):
    name: str
    page: int | None = Field(default=None, description="By default the first, if it has pages.")


class Page(BaseModel):
    name: str
    text: str
    page: int | None
    last_page: int | None
