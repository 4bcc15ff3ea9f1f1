"""Computing what a table lacks, a chunk at a time, so that a crash loses at most one chunk."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from benchbuilder.progress import duration, log
from benchbuilder.store.tables import Table
from benchbuilder.store.workspace import Workspace, collect

# The driver plans with one count for each bin, however many rows there are.
_BINS = 1 << 18


@dataclass(frozen=True)
class Chunk:
    rows: DataFrame
    size: int
    weight: float
    """The sum of `fill`'s `weight` over the rows."""


@dataclass(frozen=True)
class Pace:
    """Chunks grow or shrink from `first_rows` until one takes about `seconds`."""

    first_rows: int
    max_rows: int
    seconds: float = 60


def fill(
    workspace: Workspace,
    table: Table,
    wanted: DataFrame,
    *,
    key: str,
    stored: Callable[[], DataFrame],
    compute: Callable[[Chunk], DataFrame],
    pace: Pace,
    label: str,
    chunk_by: str | None = None,
    weight: Column | None = None,
    max_weight: Callable[[], float] = lambda: float("inf"),
    committed: Callable[[Chunk], str | None] = lambda chunk: None,
) -> int:
    """Append `compute(chunk)` to `table` for the rows of `wanted` whose `key` is not among `stored()`.

    Chunks are ranges of a hash of `chunk_by` (by default `key`). Name a column that exists upstream of any
    costly step in `wanted`, and Spark runs that step on the chunk's rows alone.

    A chunk's total `weight` stays within `max_weight()`, unless a single bin outweighs it: then `compute` is handed
    that bin, and can refuse it. `committed` runs after each commit; it may raise, or return words for the progress
    line. Returns how many rows were computed.
    """
    bin_of = F.pmod(F.xxhash64(chunk_by or key), F.lit(_BINS))
    load = F.lit(0.0) if weight is None else weight

    def missing(rows: DataFrame) -> DataFrame:
        return rows.join(stored().select(key), key, "left_anti")

    counts = (
        missing(wanted)
        .groupBy(bin_of.alias("bin"))
        .agg(F.count("*").alias("size"), F.sum(load).alias("load"))
    )
    bins = deque(sorted((row["bin"], row["size"], row["load"] or 0.0) for row in collect(counts)))
    total, done = sum(size for _, size, _ in bins), 0
    target, started = min(pace.first_rows, pace.max_rows), time.monotonic()
    while bins:
        first, last, size, heft = _take(bins, target, max_weight())
        chunk = Chunk(missing(wanted.where(bin_of.between(first, last))), size, heft)
        chunk_started = time.monotonic()
        workspace.append(table, compute(chunk))
        now = time.monotonic()
        target = max(1, min(pace.max_rows, int(size * pace.seconds / (now - chunk_started))))
        done += size
        left = f"about {duration((now - started) * (total - done) / done)} left" if bins else None
        log.info("%s: %s", label, ", ".join(filter(None, [f"{done:,} of {total:,}", committed(chunk), left])))
    return done


def _take(bins: deque[tuple[int, int, float]], rows: int, weight: float) -> tuple[int, int, int, float]:
    first, size, heft = bins.popleft()
    last = first
    while bins and size + bins[0][1] <= rows and heft + bins[0][2] <= weight:
        last, more, load = bins.popleft()
        size, heft = size + more, heft + load
    return first, last, size, heft
