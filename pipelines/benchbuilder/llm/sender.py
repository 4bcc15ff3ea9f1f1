"""One Spark task's sending: its threads, retries, share of the limits and reasons to stop."""

import itertools
import math
import random
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any

from benchbuilder.config import ModelConfig
from benchbuilder.llm.calls import Status
from benchbuilder.llm.client import Attempt, connect, post
from benchbuilder.llm.limits import Pacer, Purse, share
from benchbuilder.llm.money import BYTES_PER_TOKEN, PAID_TRIES, TEMPLATE_TOKENS, USUAL_OUTPUT_TOKENS, dollars
from benchbuilder.llm.plan import Plan
from benchbuilder.llm.replies import Outcome

_FIRST_WAIT, _LONGEST_WAIT = 0.25, 15
_UNREACHABLE_SECONDS = 3
_TRIES_WHILE_OTHERS_PASS = 7
_LEAST_CALLS_A_THREAD = 3  # threads idle while a chunk's last calls end, so slow calls get longer chunks
_MINUTES_IN_HAND = 2
_ERROR_CHARS = 500


@dataclass(frozen=True)
class Call:
    request_hash: str
    prompt_ids: list[str]
    path: str
    body: dict[str, Any]
    size: int
    read: Callable[[Any], Outcome]
    halves: Callable[[], list["Call"]] = list
    """Smaller calls to make in its place if the server rejects it."""


@dataclass
class _Bill:
    input_tokens: int = 0
    output_tokens: int = 0
    attempts: int = 0
    paid_tries: int = 0


class Sender:
    def __init__(self, plan: Plan, task: int, calls: Iterable[Call], repeated: bool = False) -> None:
        self._plan, self._queue = plan, deque(calls)
        self._model: ModelConfig = plan.model
        self._threads = min(share(plan.model.concurrency, plan.tasks, task), len(self._queue))
        self._turn = itertools.count(task)
        self._stop, self._gate = threading.Event(), threading.Lock()
        self._deadline = time.monotonic() + plan.seconds
        self._replies = self._losses_in_a_row = 0
        self._requests = self._pacer(plan.model.requests_per_minute, 1)
        amounts = [self._tokens(call) for call in self._queue]
        self._token_pacer = self._pacer(plan.model.tokens_per_minute, max(amounts, default=0))
        # A thread holds its call while it waits its turn, so more would only put off the chunk's end.
        for pacer, amount in ((self._requests, 1), (self._token_pacer, min(amounts, default=1))):
            if pacer:
                self._threads = min(self._threads, math.ceil(_MINUTES_IN_HAND * pacer.per_minute / amount))
        # What a lost attempt of this task spent is unknown, so a budget leaves the next one nothing.
        self._lost_purse = repeated and plan.dollars is not None
        allowance = math.inf if plan.dollars is None else plan.dollars / plan.tasks
        self._purse = Purse(-1 if self._lost_purse else allowance)

    def run(self) -> list[dict[str, Any]]:
        """A row for each call that was begun. Nothing raises, since a failed task would lose paid replies."""
        with ThreadPoolExecutor(max(1, self._threads)) as pool:
            return list(itertools.chain.from_iterable(pool.map(self._work, range(self._threads))))

    def _work(self, _: int) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = []
        clients: dict[int, Any] = {}
        while not self._stop.is_set() and self._has_time(len(rows)):
            try:
                call = self._queue.popleft()
            except IndexError:
                break
            bill = _Bill()
            try:
                outcome = self._persist(call, bill, clients)
            except Exception as error:
                outcome = Outcome(Status.FATAL, error=f"{type(error).__name__}: {error}")
            if outcome and (bill.attempts or not self._stop.is_set()):
                rows.append(self._row(call, self._take_stock(call, outcome), bill))
        for client in clients.values():
            client.close()
        return rows

    def _has_time(self, calls_made: int) -> bool:
        paced = self._requests or self._token_pacer
        return time.monotonic() < self._deadline or calls_made < (1 if paced else _LEAST_CALLS_A_THREAD)

    def _persist(self, call: Call, bill: _Bill, clients: dict[int, Any]) -> Outcome | None:
        """Try `call` until its outcome stands. None if the task stopped before it was sent."""
        outcome, failing_since, replies_before = None, None, 0
        while attempt := self._attempt(call, bill, clients):
            outcome = attempt.outcome
            worth_another = outcome.status in (Status.FAILED, Status.EMPTY, Status.UNREADABLE)
            if not worth_another or bill.paid_tries >= PAID_TRIES:
                return outcome
            if outcome.status is not Status.FAILED:
                continue
            if failing_since is None:
                failing_since, replies_before = time.monotonic(), self._replies
            waited = time.monotonic() - failing_since
            left = self._plan.retry_seconds - waited
            never_reached = attempt.unreachable and not (self._plan.reached or self._replies)
            if never_reached and (waited >= _UNREACHABLE_SECONDS or left <= 0):
                return replace(outcome, status=Status.FATAL)
            # While other requests pass, an error is this request's own, and waiting will not mend it.
            own_fault = self._replies > replies_before and not (attempt.rate_limited or attempt.unreachable)
            if left <= 0 or (own_fault and bill.attempts >= _TRIES_WHILE_OTHERS_PASS):
                return outcome
            backoff = min(_FIRST_WAIT * 2 ** min(bill.attempts - 1, 10), _LONGEST_WAIT) * random.uniform(
                0.5, 1
            )
            self._stop.wait(min(max(backoff, attempt.retry_after), left))
        if self._stop.is_set():
            return outcome
        reason = "a task was lost, and what it had spent is unknown" if self._lost_purse else None
        return replace(outcome or Outcome(Status.UNSENT), status=Status.UNSENT, error=reason)

    def _attempt(self, call: Call, bill: _Bill, clients: dict[int, Any]) -> Attempt | None:
        """One request, within the limits and the budget. None if it may not be sent."""
        most_read, most_written = call.size + TEMPLATE_TOKENS, self._plan.output_limit or 0
        worst = dollars(self._model.price, most_read, most_written) or 0
        if not self._purse.reserve(worst):
            return None
        read = written = 0
        try:
            booked = self._tokens(call)
            self._wait_for_turn(booked)
            if self._stop.is_set():
                return None
            turn = next(self._turn) % len(self._plan.servers)
            if turn not in clients:
                clients[turn] = connect(self._plan.servers[turn], self._model)
            bill.attempts += 1
            attempt = post(clients[turn], call.path, call.body, call.read)
            if attempt.billed:
                # A request that timed out may still be billed in full.
                read, written = (
                    (most_read, most_written) if attempt.timed_out else _used(call, attempt.outcome)
                )
                bill.input_tokens += read
                bill.output_tokens += written
                bill.paid_tries += 1
                self._replies += not attempt.timed_out
            if self._token_pacer and read + written > booked and not attempt.timed_out:
                self._token_pacer.charge(read + written - booked)
            return attempt
        finally:
            self._purse.settle(worst, dollars(self._model.price, read, written) or 0)

    def _wait_for_turn(self, tokens: float) -> None:
        pacers = [(self._requests, 1), (self._token_pacer, tokens)]
        if any(pacer for pacer, _ in pacers):
            # One at a time, or requests that one limit held back would leave together and break the other.
            with self._gate:
                self._stop.wait(max(pacer.charge(amount) for pacer, amount in pacers if pacer))

    def _take_stock(self, call: Call, outcome: Outcome) -> Outcome:
        """Stop the task when going on is pointless."""
        lost = outcome.status in (Status.FAILED, Status.REJECTED)
        if outcome.status in (Status.REJECTED, Status.REFUSED) and (halves := call.halves()):
            self._queue.extend(halves)
        else:
            self._losses_in_a_row = self._losses_in_a_row + 1 if lost else 0
        if lost and self._losses_in_a_row >= self._plan.patience:
            error = f"{self._losses_in_a_row} calls in a row were lost, the last to {outcome.error}"
            outcome = replace(outcome, status=Status.FATAL, error=error)
        if outcome.status in (Status.FATAL, Status.UNSENT):
            self._stop.set()
        return outcome

    def _row(self, call: Call, outcome: Outcome, bill: _Bill) -> dict[str, Any]:
        error = outcome.error
        for server in self._plan.servers:
            # Shorter ones are placeholders such as `-` and `EMPTY`.
            if error and server.key and len(server.key) > 5:
                error = error.replace(server.key, "<SECRET>")
        return vars(outcome) | {
            "request_hash": call.request_hash,
            "prompt_ids": call.prompt_ids,
            "error": error and error[:_ERROR_CHARS],
            "input_tokens": bill.input_tokens,
            "output_tokens": bill.output_tokens,
            "cost": dollars(self._model.price, bill.input_tokens, bill.output_tokens),
            "attempts": bill.attempts,
        }

    def _tokens(self, call: Call) -> float:
        """What a rate limiter may count for `call`. Some count the output limit, whatever is written."""
        limit = self._plan.output_limit
        return call.size / (BYTES_PER_TOKEN - 1) + (USUAL_OUTPUT_TOKENS if limit is None else limit)

    def _pacer(self, per_minute: int | None, largest: float) -> Pacer | None:
        return Pacer(per_minute / self._plan.tasks, largest) if per_minute else None


def _used(call: Call, outcome: Outcome) -> tuple[int, int]:
    """The server's own counts, or estimates where it gave none."""
    written = len(((outcome.reply or "") + (outcome.reasoning or "")).encode())
    return (
        outcome.input_tokens or math.ceil(call.size / BYTES_PER_TOKEN),
        outcome.output_tokens or math.ceil(written / BYTES_PER_TOKEN),
    )
