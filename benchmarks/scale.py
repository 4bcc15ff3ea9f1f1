"""Time and memory on the cheap path as the log grows to a million rows. Each size starts from cold.

python benchmarks/scale.py FOLDER
"""

import sys
from pathlib import Path

from harness import CHEAP_PATH, curate, describe
from make_log import make_log

SIZES = (250_000, 500_000, 1_000_000)


def main(folder):
    folder.mkdir(parents=True)
    seconds = []
    for rows in SIZES:
        run = curate(folder / str(rows), "v1", make_log(rows, folder / f"{rows}.parquet"), *CHEAP_PATH)
        seconds.append(run["seconds"])
        print(describe(run), flush=True)
    first, second = ((seconds[n + 1] - seconds[n]) / (SIZES[n + 1] - SIZES[n]) * 1e6 for n in (0, 1))
    print(f"an added row takes {first:.0f} µs, then {second:.0f} µs: {second / first:.2f} times as long")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
