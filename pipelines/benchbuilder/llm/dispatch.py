"""The driver's side of one chunk: divide the limits and the budget, then count what came back."""

import math
from collections.abc import Callable
from datetime import UTC, datetime
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from benchbuilder.config import CallsConfig
from benchbuilder.errors import BudgetError, ConfigError, EndpointError
from benchbuilder.llm.calls import Status
from benchbuilder.llm.endpoint import Endpoint
from benchbuilder.llm.fanout import fan_out
from benchbuilder.llm.limits import most_tasks
from benchbuilder.llm.money import Spend
from benchbuilder.llm.plan import BATCH_INPUTS, Plan
from benchbuilder.store.session import task_slots
from benchbuilder.store.tables import LLM_CALLS
from benchbuilder.store.workspace import Workspace, collect

_PATIENCE = 20
# A task's last dollars cannot pass to another, so a small budget is not divided.
_LEAST_DOLLARS_A_TASK = 20
_MENDS = {
    "HTTP 401": "check its key",
    "HTTP 403": "check its key and what that key may use",
    "HTTP 404": "check its model and base_url",
    "Connect": "check its base_url and that the server is up",
}


class Dispatcher:
    """Begin a chunk with `chat` or `embed`, commit what they return, then `settle`."""

    def __init__(self, workspace: Workspace, config: CallsConfig, budget: float | None) -> None:
        if budget is not None and not budget >= 0:
            raise ConfigError(f"The budget must be zero or more dollars, not {budget}.")
        self._workspace, self._config = workspace, config
        self._budget = None if budget == math.inf else budget
        self._reached: set[str] = set()
        self._renewed = False
        self.spend = Spend()

    def chat(
        self,
        endpoint: Endpoint,
        requests: DataFrame,
        size: int,
        purpose: str,
        readable: Callable[[str], bool] | None,
        lost_before: int,
        timed: bool = True,
    ) -> DataFrame:
        """Rows for `llm_calls`, sent as they are written. If `timed`, only what fits in a chunk's time."""
        seconds = self._config.chunk_seconds if timed else math.inf
        plan = self._begin(endpoint, size, endpoint.output_limit, seconds, lost_before)
        return self._stamped(fan_out(requests, plan, "chat_calls", readable), purpose)

    def embed(
        self, endpoint: Endpoint, prompts: DataFrame, size: int
    ) -> tuple[list[dict[str, Any]], DataFrame]:
        """Send the prompts and commit the calls. Returns those, largest first, and (prompt_id, vector)."""
        plan = self._begin(endpoint, math.ceil(size / BATCH_INPUTS), 0, math.inf, 0)
        calls = collect(fan_out(prompts, plan, "embedding_calls", endpoint.identity))
        self._workspace.append(LLM_CALLS, self._stamped(self._workspace.frame(LLM_CALLS, calls), "embed"))
        ids, vectors = [], []
        for call in filter(lambda call: call["vectors"], calls):
            ids += call["prompt_ids"]
            vectors += list(np.frombuffer(call["vectors"], "<f4").reshape(len(call["prompt_ids"]), -1))
        table = pa.table(
            {"prompt_id": pa.array(ids, pa.string()), "vector": pa.array(vectors, pa.list_(pa.float32()))}
        )
        calls.sort(key=lambda call: -len(call["prompt_ids"]))
        return calls, self._workspace.spark.createDataFrame(table)

    def settle(self) -> list[dict[str, Any]]:
        """Count the committed chunk, and raise if it was stopped. Returns the calls that ran their course."""
        stored = self._workspace.read(LLM_CALLS, model=self._endpoint.alias)
        calls = collect(stored.where(F.col("created_at") == self._moment))
        for call in calls:
            if call["attempts"]:
                self.spend.add(call["input_tokens"], call["output_tokens"], call["cost"])
            if call["input_tokens"]:
                self._reached.add(self._endpoint.identity)
        stops = {
            call["status"]: call["error"] for call in calls if call["status"] in (Status.FATAL, Status.UNSENT)
        }
        ended = [call for call in calls if call["status"] not in stops]
        if Status.FATAL in stops:
            self._renew_or_raise(stops[Status.FATAL], progressed=bool(ended))
        elif stops:
            cause = stops[Status.UNSENT] or f"the next call to `{self._endpoint.alias}` could pass it"
            raise BudgetError(
                f"Stopped at ${self.spend.dollars:.4f} of the ${self._budget:g} budget, as {cause}; "
                "what was paid for is stored, so run again to go on."
            )
        return ended

    def until_whole(self, run: Callable[[], object]) -> None:
        """Repeat `run` if an expired token cut one of its chunks short."""
        self._renewed = True
        while self._renewed:
            self._renewed = False
            run()

    def _renew_or_raise(self, error: str, progressed: bool) -> None:
        denied = error.startswith(("HTTP 401", "HTTP 403"))
        if denied and progressed and self._endpoint.sign_in() != self._servers:
            self._renewed = True
            return
        mend = next((mend for start, mend in _MENDS.items() if error.startswith(start)), "mend that")
        where = f"{self._endpoint.config.model} at {self._servers[0].url}"
        raise EndpointError(
            f"`{self._endpoint.alias}` ({where}) stopped the stage with {error.rstrip('.')}; {mend} and run "
            "again, as stored replies are kept."
        )

    def _begin(
        self, endpoint: Endpoint, calls: int, limit: int | None, seconds: float, lost_before: int
    ) -> Plan:
        left = None if self._budget is None else self._budget - self.spend.dollars
        if left is not None and (endpoint.config.price is None or limit is None):
            lacks = (
                "a `price`"
                if limit is not None
                else "a `price`, and `max_tokens` or `max_completion_tokens` in its `params`"
            )
            raise ConfigError(f"A budget must know what a call can cost; give `{endpoint.alias}` {lacks}.")
        self._endpoint, self._servers, self._moment = endpoint, endpoint.sign_in(), datetime.now(UTC)
        tasks = min(
            most_tasks(endpoint.config), calls, math.inf if left is None else left // _LEAST_DOLLARS_A_TASK
        )
        return Plan(
            endpoint.config,
            self._servers,
            limit,
            tasks=int(min(tasks, self._slots)) if tasks > 1 else 1,
            dollars=left,
            seconds=seconds,
            retry_seconds=self._config.retry_seconds,
            # Requests that failed before will likely fail again, and say nothing of the endpoint.
            patience=_PATIENCE + lost_before,
            reached=endpoint.identity in self._reached,
        )

    def _stamped(self, calls: DataFrame, purpose: str) -> DataFrame:
        """`created_at` is the chunk's own, to the microsecond, and `settle` finds the rows by it."""
        constant = {"purpose": purpose, "model": self._endpoint.alias, "created_at": self._moment}
        return calls.withColumns({name: F.lit(value) for name, value in constant.items()})

    @cached_property
    def _slots(self) -> int:
        return task_slots(self._workspace.spark)
