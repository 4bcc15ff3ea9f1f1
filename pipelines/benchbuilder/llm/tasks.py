"""What runs in a Spark task: rows in, calls made, rows out."""

import base64
import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from benchbuilder.identity import digest
from benchbuilder.llm.calls import Status, masked_text
from benchbuilder.llm.money import BYTES_PER_TOKEN
from benchbuilder.llm.plan import BATCH_INPUTS, BATCH_TOKENS, INPUT_BYTES, Plan
from benchbuilder.llm.replies import Outcome, not_understood, read_completion, read_usage
from benchbuilder.llm.sender import Call

Row = dict[str, Any]


def chat_calls(plan: Plan, rows: Iterable[Row], readable: Callable[[str], bool] | None) -> Iterator[Call]:
    # The SDK's way to write a server's own fields.
    params = dict(plan.model.params)
    params |= params.pop("extra_body", None) or {}
    for row in rows:
        messages = json.loads(row["payload"])
        body = {**params, "model": plan.model.model, "messages": messages}
        read = partial(_read_chat, messages, readable)
        size = len(row["payload"].encode())
        yield Call(row["request_hash"], row["prompt_ids"], "/chat/completions", body, size, read)


def _read_chat(messages: list[dict[str, str]], readable: Callable[[str], bool] | None, body: Any) -> Outcome:
    outcome = read_completion(body, messages)
    if outcome.status is Status.OK and readable and not readable(outcome.reply or ""):
        return replace(outcome, status=Status.UNREADABLE)
    return outcome


def embedding_calls(plan: Plan, rows: Iterable[Row], identity: str) -> Iterator[Call]:
    per_minute = (plan.model.tokens_per_minute or np.inf) / plan.tasks
    most_bytes = min(BATCH_TOKENS, per_minute / 10) * BYTES_PER_TOKEN
    batch: list[tuple[str, str]] = []
    size = 0
    for row in sorted(rows, key=lambda row: row["prompt_id"]):
        # Masked first: half a key would not be recognised.
        encoded = masked_text(row["text"]).encode()[:INPUT_BYTES]
        if batch and (len(batch) == BATCH_INPUTS or size + len(encoded) > most_bytes):
            yield _embedding_call(plan, identity, batch)
            batch, size = [], 0
        batch.append((row["prompt_id"], encoded.decode(errors="ignore") or " "))
        size += len(encoded)
    if batch:
        yield _embedding_call(plan, identity, batch)


def _embedding_call(plan: Plan, identity: str, batch: list[tuple[str, str]]) -> Call:
    ids, texts = map(list, zip(*batch, strict=True))
    middle = len(batch) // 2

    def halves() -> list[Call]:
        return [_embedding_call(plan, identity, half) for half in (batch[:middle], batch[middle:]) if middle]

    body = {**plan.model.params, "model": plan.model.model, "input": texts}
    size = sum(len(text.encode()) + 2 for text in texts)  # with a start and an end token
    return Call(
        digest(identity, texts), ids, "/embeddings", body, size, partial(_read_vectors, len(ids)), halves
    )


def _read_vectors(count: int, body: Any) -> Outcome:
    try:
        items = sorted(body["data"], key=lambda item: item.get("index") or 0)
        vectors = np.array([_numbers(item["embedding"]) for item in items], dtype="<f4")
        lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    except (LookupError, TypeError, ValueError, AttributeError):
        return not_understood(body)
    outcome = Outcome(Status.OK, served_model=str(body.get("model")), input_tokens=read_usage(body)[0])
    if vectors.ndim != 2 or len(vectors) != count or not (np.isfinite(lengths) & (lengths > 0)).all():
        return replace(outcome, status=Status.UNREADABLE, error="vectors are missing, zero or not finite")
    return replace(outcome, vectors=(vectors / lengths).tobytes())


def _numbers(embedding: Any) -> Any:
    return np.frombuffer(base64.b64decode(embedding), "<f4") if isinstance(embedding, str) else embedding
