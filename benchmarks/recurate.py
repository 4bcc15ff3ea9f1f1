"""What 10% more rows cost, against the first run.

    python benchmarks/recurate.py WORKSPACE

WORKSPACE holds the corpus as v1, under the default settings, as embed_topics.py leaves it in FOLDER/default.
The first run's time is taken as the sum of its stages, without start-up, and the second's as the whole command's.
"""

import sys
import tempfile
from pathlib import Path

from benchbuilder.store.tables import EMBEDDINGS, LABELS
from benchbuilder.store.versions import get_version
from benchbuilder.store.workspace import Workspace
from harness import curate, data, describe, stored
from make_log import make_log


def main(workspace):
    first = get_version(Workspace(workspace), "v1").summary
    with tempfile.TemporaryDirectory() as scratch:
        added = make_log(first["input_rows"] // 10, Path(scratch, "added.parquet"), seed=1)
        second = curate(
            workspace, "v2", data() / "corpus", added, "--parent", "v1", "--set", "select.anchors=0.2"
        )
    print(describe(second), {name: second[name] for name in ("new_topics", "anchors", "dropped")})
    seconds = sum(first["stage_seconds"].values())
    print(f"{second['seconds']} s after {seconds:.0f} s: {second['seconds'] / seconds:.1%}")
    for table, key in ((EMBEDDINGS, "embedder"), (LABELS, "annotator")):
        repeats = stored(workspace, "v2", table, key).groupBy("prompt_id").count().where("count > 1").count()
        print(f"{table.name} computed twice: {repeats}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
