"""The ledger: every paid call goes through it, and is paid for once."""

import json
import math
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from benchbuilder.config import CallsConfig
from benchbuilder.errors import EndpointError
from benchbuilder.llm import money
from benchbuilder.llm.calls import Reply, Request, Status, prepare
from benchbuilder.llm.dispatch import Dispatcher
from benchbuilder.llm.endpoint import Endpoint
from benchbuilder.llm.money import Estimate, Spend
from benchbuilder.llm.plan import BATCH_INPUTS, BATCH_TOKENS, INPUT_BYTES
from benchbuilder.progress import duration, log
from benchbuilder.store.fill import Chunk, Pace, fill
from benchbuilder.store.tables import EMBEDDINGS, LLM_CALLS
from benchbuilder.store.workspace import Workspace, collect

Readable = Callable[[str], bool] | None

_PENDING = "request_hash string, prompt_ids array<string>, payload string"
_FINAL = [status.value for status in Status if not status.retryable]
_INTERRUPTED = [Status.FATAL.value, Status.UNSENT.value]
_EMBED_CHUNK_ROWS = 10_000  # a chunk's vectors pass through the driver, as they go to two tables
_MENDS = {
    Status.TRUNCATED: "raise its output-token limit",
    Status.PROMPT_CUT: "raise the server's context window",
    Status.UNREADABLE: "use a model that follows the format",
    Status.FAILED: "run again, with a lower concurrency or a longer timeout if it recurs",
}


class Ledger:
    """One for each command: `budget` caps, and `spend` counts, what that command sends."""

    def __init__(self, workspace: Workspace, config: CallsConfig, budget: float | None = None) -> None:
        self._workspace, self._config = workspace, config
        self._dispatcher = Dispatcher(workspace, config, budget)
        self.spend = self._dispatcher.spend

    def ask(
        self,
        endpoint: Endpoint,
        requests: Sequence[Request],
        *,
        purpose: str,
        readable: Readable = None,
        check: bool = True,
    ) -> list[Reply]:
        """A reply for each of a bounded list of requests, in their order. `readable` runs on the workers."""
        hashes, distinct = _prepared(endpoint, requests)
        replies = self.stored_replies(distinct)
        pending = _still_to_send(distinct, replies)
        lost_before = sum(reply.status.retryable for reply in replies.values())
        total, size, started = len(pending), self._config.chunk_calls, time.monotonic()
        # The list is at hand, so it needs no planning job: each chunk's tasks take what fits in their time.
        while pending:
            chunk = self._workspace.frame(_PENDING, pending[:size])
            calls = self._dispatcher.chat(
                endpoint, chunk, len(pending[:size]), purpose, readable, lost_before
            )
            self._workspace.append(LLM_CALLS, calls)
            made = {row["request_hash"]: Reply.from_row(row) for row in self._dispatcher.settle()}
            replies |= made
            pending = [row for row in pending if row["request_hash"] not in made]
            size = min(self._config.chunk_calls, 4 * max(len(made), endpoint.config.concurrency))
            done = total - len(pending)
            left = (time.monotonic() - started) * len(pending) / max(done, 1)
            words = f"{self.spend}, about {duration(left)} left" if pending else str(self.spend)
            log.info("%s with %s: %s of %s, %s", purpose, endpoint.alias, f"{done:,}", f"{total:,}", words)
        ordered = [replies[request_hash] for request_hash in hashes]
        if check:
            self.check_losses(endpoint, ordered, purpose=purpose)
        return ordered

    def chat(
        self, endpoint: Endpoint, requests: DataFrame, *, purpose: str, readable: Readable = None
    ) -> DataFrame:
        """From any number of (prompt_id, messages) to (prompt_id, request_hash, status, reply)."""
        wanted, started = _hashed(endpoint, requests), datetime.now(UTC)
        earlier = self._calls(endpoint).where(F.col("purpose") == purpose)
        lost_before = _best(earlier).where(~F.col("status").isin(_FINAL)).count()
        tried_now = (F.col("created_at") >= started) & ~F.col("status").isin(_INTERRUPTED)

        def compute(chunk: Chunk) -> DataFrame:
            distinct = chunk.rows.groupBy("request_hash").agg(
                F.collect_set("prompt_id").alias("prompt_ids"), F.first("payload").alias("payload")
            )
            return self._dispatcher.chat(
                endpoint, distinct, chunk.size, purpose, readable, lost_before, timed=False
            )

        def committed(_: Chunk) -> str:
            self._dispatcher.settle()
            return str(self.spend)

        first = min(4 * endpoint.config.concurrency, endpoint.config.requests_per_minute or math.inf)
        self._dispatcher.until_whole(
            lambda: fill(
                self._workspace,
                LLM_CALLS,
                wanted,
                key="request_hash",
                chunk_by="prompt_id",
                stored=lambda: self._calls().where(F.col("status").isin(_FINAL) | tried_now),
                compute=compute,
                committed=committed,
                pace=Pace(int(first), self._config.chunk_calls, self._config.chunk_seconds, int(first)),
                label=f"{purpose} with {endpoint.alias}",
            )
        )
        replies = wanted.join(_best(self._calls()), "request_hash", "inner")
        counts = collect(
            replies.groupBy("status").agg(F.count("*").alias("n"), F.max("error").alias("error"))
        )
        errors = {row["status"]: row["error"] for row in counts}
        self._check(endpoint, purpose, Counter({row["status"]: row["n"] for row in counts}), errors)
        return replies.select("prompt_id", "request_hash", "status", "reply")

    def embed(self, endpoint: Endpoint, prompts: DataFrame, embedder: str) -> None:
        """Store a unit vector under `embedder` for each (prompt_id, text) that lacks one."""
        statuses: dict[str, Status] = {}
        errors: dict[str, str] = {}

        def compute(chunk: Chunk) -> DataFrame:
            calls, vectors = self._dispatcher.embed(endpoint, chunk.rows, chunk.size)
            for call in calls:
                # A rejected batch comes before its halves, which have the last word.
                for prompt_id in call["prompt_ids"]:
                    if call["status"] == Status.OK:
                        statuses.pop(prompt_id, None)
                    else:
                        statuses[prompt_id], errors[call["status"]] = Status(call["status"]), call["error"]
            constant = {"embedder": embedder, "model": endpoint.config.model, "runtime": "api"}
            return vectors.withColumns({name: F.lit(value) for name, value in constant.items()})

        def committed(_: Chunk) -> str:
            self._dispatcher.settle()
            return str(self.spend)

        self._dispatcher.until_whole(
            lambda: fill(
                self._workspace,
                EMBEDDINGS,
                prompts.select("prompt_id", "text"),
                key="prompt_id",
                stored=lambda: self._workspace.read(EMBEDDINGS, embedder=embedder),
                compute=compute,
                committed=committed,
                pace=Pace(1000, _EMBED_CHUNK_ROWS, self._config.chunk_seconds),
                label=f"embed with {endpoint.alias}",
            )
        )
        if statuses:
            counts = Counter[str](statuses.values())
            self._check(endpoint, "embed", counts + Counter(ok=prompts.count() - len(statuses)), errors)

    def estimate(self, endpoint: Endpoint, requests: Sequence[Request] | DataFrame) -> Estimate:
        """What `ask` or `chat` would still have to pay. Sends nothing."""
        if isinstance(requests, Sequence):
            _, distinct = _prepared(endpoint, requests)
            pending = _still_to_send(distinct, self.stored_replies(distinct))
            calls, size = len(pending), sum(len(row["payload"].encode()) for row in pending)
        else:
            final = self._calls().where(F.col("status").isin(_FINAL))
            missing = _hashed(endpoint, requests).join(final, "request_hash", "left_anti")
            sizes = missing.select("request_hash", F.octet_length("payload").alias("size")).distinct()
            calls, size = _count_and_size(sizes)
        usual = None
        if calls and self._workspace.exists(LLM_CALLS):
            answered = self._calls(endpoint).where(F.col("status") == Status.OK.value)
            usual = answered.agg(F.avg("output_tokens")).collect()[0][0]
        usual = usual or money.USUAL_OUTPUT_TOKENS
        return money.estimate(calls, size, endpoint.config.price, usual, endpoint.output_limit)

    def estimate_embed(self, endpoint: Endpoint, prompts: DataFrame, embedder: str) -> Estimate:
        """What `embed` would still have to pay. Sends nothing."""
        missing = prompts.join(self._workspace.read(EMBEDDINGS, embedder=embedder), "prompt_id", "left_anti")
        sizes = missing.select(F.least(F.octet_length("text"), F.lit(INPUT_BYTES)).alias("size"))
        inputs, size = _count_and_size(sizes)
        calls = math.ceil(max(inputs / BATCH_INPUTS, size / money.BYTES_PER_TOKEN / BATCH_TOKENS))
        return money.estimate(calls, size, endpoint.config.price, 0, 0)

    def check_losses(self, endpoint: Endpoint, replies: Iterable[Reply], *, purpose: str) -> None:
        """Raise if more than `calls.max_failed` of `replies` are not ok; warn if any is not."""
        replies = list(replies)
        errors: dict[str, str] = {reply.status: reply.error for reply in replies if reply.error}
        self._check(endpoint, purpose, Counter(reply.status for reply in replies), errors)

    def _check(
        self, endpoint: Endpoint, purpose: str, counts: Counter[str], errors: Mapping[str, str]
    ) -> None:
        losses = [(Status(status), count) for status, count in counts.most_common() if status != Status.OK]
        lost, total = sum(count for _, count in losses), counts.total()
        if not lost:
            return
        kinds = ", ".join(f"{count:,} {status}" for status, count in losses)
        commonest = losses[0][0]
        example = f"; such as {errors[commonest]}" if errors.get(commonest) else ""
        summary = f"`{endpoint.alias}` lost {lost:,} of {total:,} {purpose} calls ({kinds}{example})"
        if lost > self._config.max_failed * total:
            mend = _MENDS.get(commonest, "see the table llm_calls")
            raise EndpointError(
                f"{summary}; {mend}, or raise calls.max_failed from {self._config.max_failed}."
            )
        log.warning("%s", summary)

    def _calls(self, endpoint: Endpoint | None = None) -> DataFrame:
        return self._workspace.read(LLM_CALLS, **({"model": endpoint.alias} if endpoint else {}))

    def stored_replies(self, hashes: Iterable[str]) -> dict[str, Reply]:
        keys = [{"request_hash": request_hash} for request_hash in hashes]
        if not (keys and self._workspace.exists(LLM_CALLS)):
            return {}
        found = self._calls().join(
            self._workspace.frame("request_hash string", keys), "request_hash", "left_semi"
        )
        return {row["request_hash"]: Reply.from_row(row) for row in collect(_best(found))}


def total_spend(calls: DataFrame) -> Spend:
    """What these rows of `llm_calls` cost."""
    sums = {"input_tokens": "input_tokens", "output_tokens": "output_tokens", "dollars": "cost"}
    totals = calls.where("attempts IS DISTINCT FROM 0").select(
        F.count("*").alias("calls"),
        *(F.coalesce(F.sum(column), F.lit(0)).alias(name) for name, column in sums.items()),
        F.count_if(F.col("cost").isNull() & (F.col("input_tokens") > 0)).alias("unpriced_calls"),
    )
    return Spend(**collect(totals)[0])


def _best(calls: DataFrame) -> DataFrame:
    """One row for each request: its first final one, so that racing runs agree, or else its latest."""
    is_final, moment = F.col("status").isin(_FINAL), F.unix_micros("created_at")
    rank = F.struct(is_final.alias("final"), F.when(is_final, -moment).otherwise(moment).alias("order"))
    return calls.groupBy("request_hash").agg(F.max_by(F.struct("*"), rank).alias("call")).select("call.*")


def _prepared(endpoint: Endpoint, requests: Sequence[Request]) -> tuple[list[str], dict[str, dict[str, Any]]]:
    """Each request's hash, and a row for each distinct request."""
    hashes, distinct = [], dict[str, dict[str, Any]]()
    for request in requests:
        request_hash, payload = prepare(endpoint.identity, request.messages)
        row = distinct.setdefault(request_hash, {"request_hash": request_hash, "payload": payload})
        row["prompt_ids"] = sorted({*row.get("prompt_ids", ()), *request.prompt_ids})
        hashes.append(request_hash)
    return hashes, distinct


def _still_to_send(rows: Mapping[str, dict[str, Any]], replies: Mapping[str, Reply]) -> list[dict[str, Any]]:
    # In order of hash, so that the failures of like requests do not come in a row.
    return [rows[key] for key in sorted(rows) if key not in replies or replies[key].status.retryable]


def _hashed(endpoint: Endpoint, requests: DataFrame) -> DataFrame:
    identity = endpoint.identity
    # A scalar UDF, which a chunk's filter on prompt_id passes through.
    prepared = F.udf(
        lambda text: prepare(identity, json.loads(text)),
        "request_hash string, payload string",
        useArrow=False,
    )
    return requests.select("prompt_id", prepared(F.to_json("messages")).alias("it")).select(
        "prompt_id", "it.*"
    )


def _count_and_size(sizes: DataFrame) -> tuple[int, int]:
    count, size = sizes.agg(F.count("*"), F.sum("size")).collect()[0]
    return count, size or 0
