"""Copies of benchbuilder installed outside the checkout, and what they publish."""

import json
import os
import site
import socket
import subprocess
import venv
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parents[2]
CURATE_EXAMPLE = ["curate", str(ROOT / "examples" / "chats.jsonl"), "--version=v1", "--set=select.topics=8"]
TIMEOUT = 1800


@dataclass(frozen=True)
class Installed:
    folder: Path

    def program(self, name):
        return self.folder / "bin" / name

    def run(self, name, *arguments, cwd, **variables):
        return run(self.program(name), *arguments, cwd=cwd, **variables)


def install(requirement, folder):
    """Into a new environment that borrows this one's libraries, which are too large to install again."""
    venv.create(folder, with_pip=True, symlinks=True)
    copy = Installed(folder)
    copy.run("python", "-m", "pip", "install", "--no-deps", requirement, cwd=folder)
    # Python skips the .pth files of a folder that is added this way, so the checkout stays out of sight.
    (libraries,) = folder.glob("lib/python*/site-packages")
    (libraries / "borrowed.pth").write_text("\n".join(site.getsitepackages()))
    probe = "import benchbuilder, sys; print(benchbuilder.__file__, *sys.path, sep='\\n')"
    imported, *path = copy.run("python", "-c", probe, cwd=folder).splitlines()
    assert Path(imported).is_relative_to(folder)
    assert str(ROOT / "pipelines") not in path
    return copy


def environment(**variables):
    """Without what a Spark session in the test's own process leaves behind."""
    dropped = ("PYTHONPATH", "PYSPARK_", "SPARK_", "DATABRICKS_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(dropped)}
    return kept | {"SPARK_LOCAL_IP": "127.0.0.1"} | variables


def run(*command, cwd, status=0, **variables):
    done = subprocess.run(
        command, cwd=cwd, env=environment(**variables), capture_output=True, text=True, timeout=TIMEOUT
    )
    assert done.returncode == status, done.stdout[-4000:] + done.stderr[-8000:]
    return done.stdout


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def published_questions(workspace):
    """The id, topic, score and prompt of each question of the only version, from MLflow's copy."""
    (table,) = workspace.glob("artifacts/**/questions.json")
    return json.loads(table.read_text())["data"]
