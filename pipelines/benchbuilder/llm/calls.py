"""What is asked of a model, and the ways in which a call can end."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import StrEnum
from functools import lru_cache
from typing import Any

from benchbuilder.identity import digest


class Status(StrEnum):
    """Only `OK` is an answer, a label or a verdict."""

    OK = "ok"
    TRUNCATED = "truncated"
    """The output limit cut the reply, or the reasoning before it."""
    REFUSED = "refused"
    """The model or a content filter declined."""
    EMPTY = "empty"
    """The server said 200 and gave no text, or reasoning only."""
    UNREADABLE = "unreadable"
    """The reply lacks what the stage looks for."""
    PROMPT_CUT = "prompt_cut"
    """The server's usage shows that it read only part of the prompt."""
    REJECTED = "rejected"
    """The server would not take this request, such as for its length."""
    FAILED = "failed"
    """Rate limits, server errors or timeouts outlasted the retries."""
    FATAL = "fatal"
    """No request can succeed: the key, the model, the credit or the address."""
    UNSENT = "unsent"
    """The budget stopped a task at this request."""

    @property
    def retryable(self) -> bool:
        """Whether a later run sends the request again."""
        return self not in (Status.OK, Status.TRUNCATED, Status.REFUSED)


@dataclass(frozen=True)
class Request:
    messages: list[dict[str, str]]
    prompt_ids: tuple[str, ...] = ()
    """The prompts whose text the messages hold, so that forgetting one finds the call."""


@dataclass(frozen=True)
class Reply:
    request_hash: str
    status: Status
    text: str | None = None
    """Kept whatever the status, so look at `ok` first."""
    reasoning: str | None = None
    finish_reason: str | None = None
    output_tokens: int | None = None
    error: str | None = None

    @property
    def ok(self) -> bool:
        return self.status is Status.OK

    @classmethod
    def from_row(cls, row: Mapping[str, Any]) -> "Reply":
        rest = {name: row[name] for name in ("reasoning", "finish_reason", "output_tokens", "error")}
        return cls(row["request_hash"], Status(row["status"]), row["reply"], **rest)


def prepare(identity: str, messages: Iterable[Mapping[str, str]]) -> tuple[str, str]:
    """A request's hash, and its masked messages as JSON."""
    masked = [{"role": message["role"], "content": masked_text(message["content"])} for message in messages]
    return digest(identity, masked), json.dumps(masked, ensure_ascii=False)


@lru_cache(maxsize=256)  # a stage's system prompt is in each of its requests
def masked_text(text: str) -> str:
    # Imported late: the tasks that only send do not need its libraries.
    from benchbuilder.privacy import mask

    return mask(storable(text))


def storable(text: str) -> str:
    """JSON can carry half of a surrogate pair, which UTF-8 cannot."""
    return text.encode(errors="replace").decode()
