"""Computing what a table lacks, a chunk at a time, so that a crash loses at most one chunk."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from pyspark.sql import DataFrame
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


@dataclass(frozen=True)
class Pace:
    """Chunks grow or shrink from `first_rows` until one takes about `seconds`."""

    first_rows: int
    max_rows: int
    seconds: float = 60
    min_rows: int = 1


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
    committed: Callable[[Chunk], str | None] = lambda chunk: None,
) -> int:
    """Append `compute(chunk)` to `table` for the rows of `wanted` whose `key` is not among `stored()`.

    Chunks are ranges of a hash of `chunk_by` (by default `key`). Name a column that exists upstream of any
    costly step in `wanted`, and Spark runs that step on the chunk's rows alone. `committed` runs after each
    commit; it may raise, or return words for the progress line. Returns how many rows were computed.
    """
    bin_of = F.pmod(F.xxhash64(chunk_by or key), F.lit(_BINS))

    def missing(rows: DataFrame) -> DataFrame:
        return rows.join(stored().select(key), key, "left_anti")

    counts = collect(missing(wanted).groupBy(bin_of.alias("bin")).count())
    bins = deque(sorted((row["bin"], row["count"]) for row in counts))
    total, done = sum(size for _, size in bins), 0
    target = pace.first_rows
    while bins:
        first, last, size = _take(bins, min(max(target, pace.min_rows), pace.max_rows))
        chunk = Chunk(missing(wanted.where(bin_of.between(first, last))), size)
        started = time.monotonic()
        workspace.append(table, compute(chunk))
        now = time.monotonic()
        target = int(size * pace.seconds / (now - started))
        done += size
        left = f"about {duration((total - done) * (now - started) / size)} left" if bins else None
        log.info("%s: %s", label, ", ".join(filter(None, [f"{done:,} of {total:,}", committed(chunk), left])))
    return done


def _take(bins: deque[tuple[int, int]], rows: int) -> tuple[int, int, int]:
    first, size = bins.popleft()
    last = first
    while bins and size + bins[0][1] <= rows:
        last, more = bins.popleft()
        size += more
    return first, last, size
