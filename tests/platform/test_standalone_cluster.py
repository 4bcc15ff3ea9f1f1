import os
import re
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pyspark
import pytest
from installed import CURATE_EXAMPLE, ROOT, TIMEOUT, environment, free_port, published_questions, run

LAUNCHER = ROOT / "jobs" / "launch.py"
SPARK_HOME = Path(pyspark.__file__).parent
# Two one-core executors, and the settings that keep a small run short.
SETTINGS = {
    "spark.executor.cores": "1",
    "spark.driver.host": "127.0.0.1",
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": "3",
    "spark.databricks.delta.snapshotPartitions": "1",
    "spark.driver.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m",
    "spark.executor.extraJavaOptions": "-XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m",
}


@contextmanager
def started(command, log, **variables):
    with log.open("w") as output:
        process = subprocess.Popen(
            command,
            cwd=log.parent,
            env=environment(**variables),
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for(found, process, log):
    deadline = time.monotonic() + TIMEOUT
    while not found():
        assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-8000:]
        time.sleep(0.2)


@pytest.fixture
def master(tmp_path):
    port = free_port()
    url = f"spark://127.0.0.1:{port}"
    daemons = {
        "master.Master": (["--port", str(port)], "I have been elected leader"),
        "worker.Worker": (["-c", "2", "-m", "4g", "-d", tmp_path / "work", url], "Successfully registered"),
    }
    variables = {"SPARK_HOME": str(SPARK_HOME), "SPARK_MASTER_OPTS": "-Dspark.master.rest.enabled=false"}
    with ExitStack() as stack:
        for name, (options, ready) in daemons.items():
            command = [SPARK_HOME / "bin" / "spark-class", f"org.apache.spark.deploy.{name}"]
            log = tmp_path / f"{name}.log"
            daemon = stack.enter_context(
                started([*command, "--host", "127.0.0.1", "--webui-port", "0", *options], log, **variables)
            )
            wait_for(lambda log=log, ready=ready: ready in log.read_text(), daemon, log)
        yield url


def in_a_long_task(executor_log):
    """Of the embedding stage's tasks, the one that loads the model runs for seconds without a word."""
    text = executor_log.read_text()
    unfinished = text.rfind("Running task") > text.rfind("Finished task")
    return unfinished and time.time() - executor_log.stat().st_mtime > 2


@pytest.mark.slow
def test_a_cluster_that_loses_an_executor_gives_the_questions_of_local_mode(
    local_questions, wheel, master, tmp_path
):
    options = [word for key, value in SETTINGS.items() for word in ("--conf", f"{key}={value}")]
    command = [wheel.program("python"), LAUNCHER, "--master", master, *options, "--", *CURATE_EXAMPLE]
    log = tmp_path / "driver.log"
    with started(command, log) as driver:
        wait_for(lambda: "embed: started" in log.read_text(), driver, log)
        victim, _survivor = tmp_path.glob("work/*/*/stderr")
        wait_for(lambda: in_a_long_task(victim), driver, log)
        os.kill(int(re.search(r"process name: (\d+)@", victim.read_text())[1]), signal.SIGKILL)
        assert driver.wait(TIMEOUT) == 0, log.read_text()[-8000:]

    assert re.search("embed: started.*ExecutorLostFailure.*embed: done", log.read_text(), re.S)
    assert published_questions(tmp_path / "workspace") == local_questions


def test_the_launcher_refuses_a_mistyped_command_before_submitting(tmp_path):
    run(sys.executable, LAUNCHER, "--", "curate", "logs", "--verison=v1", cwd=tmp_path, status=2)
