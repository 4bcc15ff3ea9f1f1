"""The rows of Arena-Hard's files, in the layout of 2024 and the current one."""

import gzip
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from benchbuilder.errors import InputError

MAX_FILE_CHARS = 1 << 30

_BETWEEN_ROWS = re.compile(r"[\s,\[\]\ufeff]*")
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")

Name = Annotated[
    str,
    BeforeValidator(lambda value: value.strip() if isinstance(value, str) else value),
    Field(min_length=1),
]
Count = Annotated[int, Field(ge=0, lt=2**31)]


class Row(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True)


class AboutQuestion(Row):
    uid: Name = Field(validation_alias=AliasChoices("uid", "question_id"))


class Turn(Row):
    content: str | None
    token_len: Count | None = None


class QuestionRow(AboutQuestion):
    prompt: str | None = None
    turns: list[Turn | str] = Field([], max_length=1)
    category: str | None = None
    cluster: str | None = None


class Content(Row):
    answer: str | None
    thought: str | None = None


class Message(Row):
    role: str
    content: Content | str | None


class Choice(Row):
    turns: list[Turn | str] = Field(min_length=1)


class Metadata(Row):
    token_len: Count | None = None
    header_count: dict[str, Count] | None = None
    list_count: dict[str, Count] | None = None
    bold_count: dict[str, Count] | None = None


class AnswerRow(AboutQuestion):
    model: Name = Field(validation_alias=AliasChoices("model", "model_id"))
    ans_id: str | None = Field(None, validation_alias=AliasChoices("ans_id", "answer_id"))
    messages: list[Message] = []
    choices: list[Choice] = []
    metadata: Metadata | None = Field(None, validation_alias=AliasChoices("metadata", "conv_metadata"))


class GameRow(Row):
    score: str | None = None
    judgment: Content | str | None = None
    user_prompt: str | None = None


class JudgmentRow(AboutQuestion):
    model: Name
    judge: Name | None = None
    baseline: Name | None = None
    category: str | None = None
    games: list[GameRow | None] = Field(max_length=2)


class BattleRow(AboutQuestion):
    model_a: Name
    model_b: Name
    winner: Annotated[
        Literal["model_a", "model_b", "tie", "tie (bothbad)", "both_bad"],
        BeforeValidator(lambda value: str(value).strip().lower()),
    ]
    judge: Name | None = None


class Amendment(Row):
    """A row of the file that holds what Arena-Hard's have no field for."""

    kind: Literal["question", "answer", "verdict", "fit"]
    amends: str | None
    """The digest of a record as those files give it; None for a record that they lack."""
    fields: dict[str, Any]


AnyRow = TypeVar("AnyRow", bound=Row)


def read_rows(path: Path, kind: type[AnyRow]) -> Iterator[tuple[str, AnyRow]]:
    """Each row, after the words that say where it is."""
    for place, row in read_objects(path):
        try:
            yield place, kind.model_validate(row)
        except ValidationError as error:
            problem = error.errors()[0]
            field, fault = problem["loc"][0], problem["msg"].lower()
            if problem["type"] == "missing" and len(problem["loc"]) == 1:
                raise InputError(f"{place} has no `{field}`; its fields are {', '.join(row)}.") from None
            raise InputError(f"{place} has an unusable `{field}` ({fault}); mend or remove it.") from None


def read_objects(path: Path) -> Iterator[tuple[str, dict[str, Any]]]:
    """The objects of JSON Lines or of a JSON array, however indented, with their keys in lower case."""
    text, decoder, start, end, line = _text(path), json.JSONDecoder(strict=False), 0, 0, 1
    while (gap := _BETWEEN_ROWS.match(text, end)) and gap.end() < len(text):
        line, start = line + text.count("\n", start, gap.end()), gap.end()
        place = f"Line {line} of {path}"
        try:
            row, end = decoder.raw_decode(text, start)
            if _SURROGATE.search(text, start, end):
                # A model can stop halfway through an emoji, and no table can hold the half.
                row = json.loads(json.dumps(row, ensure_ascii=False).encode(errors="replace"))
        except (ValueError, RecursionError):
            row = None
        if not isinstance(row, dict):
            raise InputError(f"{place} is not valid JSON, or not an object; mend or remove it.")
        yield place, {key.strip().lower(): value for key, value in row.items()}


def _text(path: Path) -> str:
    try:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rt", encoding="utf-8-sig") as file:
            text = file.read(MAX_FILE_CHARS + 1)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8.") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path} ({error}); check the file.") from None
    if len(text) > MAX_FILE_CHARS:
        raise InputError(f"{path} holds more than {MAX_FILE_CHARS:,} characters; split it by model.")
    return text
