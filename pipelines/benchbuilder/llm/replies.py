"""Reading what a server sent back, success or error, into a status."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from benchbuilder.llm.calls import Status, storable

_THINKING = re.compile(r"\s*<(think|thinking)>(.*?)(?:</\1>|\Z)(.*)", re.DOTALL)
_UNSPACED_SCRIPT = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]")
_FILTERED = re.compile(
    r"content.?(filter|policy|management)|ResponsibleAI|invalid_prompt|guardrail|flagged", re.I
)
_NO_CREDIT = re.compile(
    r"insufficient.(quota|credit|balance)|billing_(not_active|hard_limit)|credit balance", re.I
)
_TOO_LONG = re.compile(r"context.(length|window|size)|too (long|large|many)|maximum (context|length)", re.I)
_WRONG_FOR_ALL = re.compile(
    r"model_not_found|(unknown|invalid|no such) model|model.{0,200}(not found|does not exist)|pinned to"
    r"|api.key|unsupported.(parameter|value)|(unknown|unrecognized|unexpected).(field|parameter|request arg)",
    re.I,
)
_SMALLEST_WINDOW, _LONG_PROMPT = 256, 2000


@dataclass(frozen=True)
class Outcome:
    """One attempt's end. The names are those of the columns in `llm_calls`."""

    status: Status
    reply: str | None = None
    reasoning: str | None = None
    finish_reason: str | None = None
    served_model: str | None = None
    error: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    vectors: bytes | None = None
    """An embeddings reply: float32, one unit vector after another."""


def read_completion(body: Any, messages: list[dict[str, str]]) -> Outcome:
    try:
        choice = body["choices"][0]
        message = choice.get("message") or {}
        text, reasoning = _text_and_reasoning(message)
        finish, refusal = _string(choice.get("finish_reason")), _string(message.get("refusal"))
    except (LookupError, TypeError, AttributeError):
        return not_understood(body)
    read, written = read_usage(body)
    if refusal or finish in ("content_filter", "refusal"):
        status = Status.REFUSED
    elif read and _was_cut(read, messages):
        status = Status.PROMPT_CUT
    elif finish in ("length", "max_tokens", "model_length"):
        status = Status.TRUNCATED
    elif finish in ("error", "abort"):
        status = Status.FAILED
    else:
        status = Status.OK if text else Status.EMPTY
    error = f"the server read only {read} tokens of the prompt" if status is Status.PROMPT_CUT else refusal
    return Outcome(status, text, reasoning, finish, _string(body.get("model")), error, read, written)


def read_usage(body: Mapping[str, Any]) -> tuple[int | None, int | None]:
    """Input and output tokens. Some servers count reasoning in the total alone."""
    usage = body["usage"] if isinstance(body.get("usage"), dict) else {}
    counts = (usage.get(f"{name}_tokens") for name in ("prompt", "completion", "total"))
    read, written, total = (int(n) if isinstance(n, int | float) and 0 < n < 2**31 else None for n in counts)
    if read and total:
        written = max(written or 0, total - read)
    return read, written


def not_understood(body: Any) -> Outcome:
    """A 200 without a result: gateways send their errors and sign-in pages so."""
    error = body.get("error") if isinstance(body, dict) else None
    code = error.get("code") if isinstance(error, dict) else None
    return read_error(code if isinstance(code, int) else 200, json.dumps(body, default=str))


def read_error(code: int, body: str) -> Outcome:
    if code == 402 or _NO_CREDIT.search(body):
        status = Status.FATAL
    elif code in (408, 409, 425, 429) or code >= 500:
        status = Status.FAILED
    elif code in (200, 400, 403, 422) and _FILTERED.search(body):
        status = Status.REFUSED
    elif code in (400, 413, 422):
        for_all = _WRONG_FOR_ALL.search(body) and not _TOO_LONG.search(body)
        status = Status.FATAL if for_all else Status.REJECTED
    else:
        status = Status.FAILED if code == 200 else Status.FATAL
    return Outcome(status, error=f"HTTP {code}: {storable(_message(body))}")


def _message(body: str) -> str:
    try:
        found = json.loads(body)
    except (ValueError, RecursionError):
        found = body
    for key in ("error", "detail", "message"):
        if isinstance(found, dict) and found.get(key):
            found = found[key]
    return " ".join(str(found).split())


def _text_and_reasoning(message: Mapping[str, Any]) -> tuple[str | None, str | None]:
    content = message.get("content") or ""
    thoughts = [_flat(message.get("reasoning_content") or message.get("reasoning"))]
    if isinstance(content, list):
        blocks = [{"text": block} if isinstance(block, str) else block for block in content]
        is_text = [block.get("type", "text") in ("text", "output_text") for block in blocks]
        thoughts += [_flat(block) for block, text in zip(blocks, is_text, strict=True) if not text]
        content = "".join(_flat(block) for block, text in zip(blocks, is_text, strict=True) if text)
    if match := _THINKING.match(content):
        thoughts.append(match[2].strip())
        content = match[3].lstrip()
    elif "\n</think>\n" in content and "<think>" not in content:
        # Some chat templates open the tag themselves.
        thought, _, content = content.partition("\n</think>\n")
        thoughts.append(thought.strip())
        content = content.lstrip()
    return _string(content), _string("\n\n".join(filter(None, thoughts)))


def _flat(block: Any) -> str:
    """The text in a block, which each maker nests in its own way."""
    if isinstance(block, list):
        return "\n".join(filter(None, map(_flat, block)))
    if isinstance(block, dict):
        return _flat([block.get(key) for key in ("text", "summary", "thinking", "reasoning")])
    return block if isinstance(block, str) else ""


def _string(value: Any) -> str | None:
    return storable(value) if isinstance(value, str) and value.strip() else None


def _was_cut(tokens_read: int, messages: list[dict[str, str]]) -> bool:
    """Whether the server counted fewer tokens than any tokenizer could make of `messages`."""
    text = " ".join(message["content"] for message in messages)
    unspaced = 0 if text.isascii() else len(_UNSPACED_SCRIPT.findall(text))
    fewest = 0.9 * max(min(len(text.split()), len(text) / 4), unspaced / 3)
    # A count below any context window is a proxy's placeholder, unless the prompt is long enough to be cut.
    return tokens_read < fewest and (tokens_read >= _SMALLEST_WINDOW or fewest >= _LONG_PROMPT)
