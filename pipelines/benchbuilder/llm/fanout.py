"""Spreading one chunk of calls over Spark's tasks."""

from collections.abc import Callable, Iterator
from typing import Any, Literal

import pyarrow as pa
from pyspark import TaskContext
from pyspark.sql import DataFrame
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from benchbuilder.llm.plan import Plan
from benchbuilder.store.tables import LLM_CALLS

# The driver fills in the rest.
_COLUMNS = {
    name: kind for name, kind in LLM_CALLS.columns.items() if name not in ("purpose", "model", "created_at")
}
_SCHEMA = ", ".join(f"{name} {kind}" for name, kind in (_COLUMNS | {"vectors": "binary"}).items())


def fan_out(
    rows: DataFrame, plan: Plan, kind: Literal["chat_calls", "embedding_calls"], option: Any
) -> DataFrame:
    """A row for each call that `tasks.<kind>` makes of `rows`. Each action on the result pays again."""
    struct = StructType.fromDDL(_SCHEMA)
    assert isinstance(struct, StructType)
    schema = to_arrow_schema(struct)

    def send(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        # Here, so that only the workers import the SDK.
        from benchbuilder.llm import sender, tasks

        context = TaskContext.get()
        assert context
        make_calls: Callable[..., Any] = getattr(tasks, kind)
        calls = make_calls(plan, [row for batch in batches for row in batch.to_pylist()], option)
        made = sender.Sender(plan, context.partitionId(), calls, repeated=context.attemptNumber() > 0).run()
        yield from pa.Table.from_pylist(made, schema).to_batches()

    # Adaptive execution leaves a numbered repartition alone, so the limits are divided as planned.
    return rows.repartition(plan.tasks).mapInArrow(send, struct)
