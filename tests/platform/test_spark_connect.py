"""Connect cannot share a process with a classic session, so the test runs this file as a script."""

import json
import os
import sys
from pathlib import Path

import pytest
from installed import ROOT, run
from scripted_models import reply, write_config

from loopback import serve

SCHEMA = "spark_catalog.bench"


@pytest.mark.slow
def test_curate_and_evaluate_work_through_connect_on_catalog_tables(tmp_path):
    with serve(reply) as server:
        config = write_config(tmp_path, server.url)
        run(sys.executable, __file__, config, cwd=tmp_path, PYTHONPATH=str(ROOT / "tests"))
    found = json.loads((tmp_path / "found.json").read_text())

    assert found["session"] == "pyspark.sql.connect.session"
    assert (found["curated"]["input_rows"], found["curated"]["questions"]) == (447, 8)
    scores = {row["model"]: row["score"] for row in found["evaluated"]["rows"]}
    assert scores["small"] < 10
    assert scores["tuned"] == pytest.approx(50)
    assert {"sources", "embeddings", "questions", "llm_calls", "answers", "verdicts"} <= set(found["tables"])
    assert not list(tmp_path.glob("*/tables"))


def through_connect(config):
    from pyspark.sql import SparkSession

    import benchbuilder
    from benchbuilder.store.session import local_settings

    os.environ["PYSPARK_PYTHON"] = sys.executable
    settings = local_settings() | {
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m",
    }
    del settings["spark.master"]
    spark = SparkSession.builder.remote("local[2]").config(map=settings).getOrCreate()
    spark.read.json(str(ROOT / "examples" / "chats.jsonl")).write.format("delta").saveAsTable("chats")

    common = {"version": "v1", "workspace": SCHEMA, "config": config}
    found = {
        "session": type(SparkSession.active()).__module__,
        "curated": benchbuilder.curate("spark_catalog.default.chats", **common),
        "evaluated": benchbuilder.evaluate(["tuned", "small"], **common),
        "tables": [row.tableName for row in spark.sql(f"SHOW TABLES IN {SCHEMA}").collect()],
    }
    Path("found.json").write_text(json.dumps(found))


if __name__ == "__main__":
    through_connect(sys.argv[1])
