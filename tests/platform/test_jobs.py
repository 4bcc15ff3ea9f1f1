import inspect
import json

import pytest
from bundle import BUNDLE, JOBS, commands, deploy
from databricks.bundles.jobs import Job
from installed import ROOT
from scripted_models import reply

from benchbuilder import cli
from benchbuilder.config_file import load_config
from benchbuilder.curation.plan import STAGES, check_settings
from loopback import serve

REQUIRED = {"evaluate": {"version": "v1", "candidate": "llama-8b"}}
each_job = pytest.mark.parametrize("name", JOBS)


def parsed(name, **parameters):
    tasks = commands(deploy(name), **REQUIRED.get(name, {}), **parameters)
    return {key: cli.parse(command[1:]) for key, command in tasks.items()}


@each_job
@pytest.mark.parametrize("target", BUNDLE["targets"])
def test_jobs_fit_the_platforms_schema(name, target):
    job = Job.from_dict(deploy(name, target))
    clusters = {cluster.job_cluster_key for cluster in job.job_clusters}
    assert {task.job_cluster_key for task in job.tasks} == clusters
    assert all(0 < task.timeout_seconds < job.timeout_seconds and task.libraries for task in job.tasks)


@each_job
def test_each_tasks_parameters_make_a_valid_command_and_config(name):
    for arguments in parsed(name).values():
        inspect.signature(arguments.pop("command")).bind(**arguments)
        assert arguments["workspace"] == "main.benchbuilder"
        if "config" in arguments:
            config = load_config(arguments["config"], arguments["overrides"])
            check_settings(config, has_parent="parent" in arguments)
            assert config.experiment == "/Users/user@example.com/benchbuilder-prod"


def test_curate_has_a_task_for_each_stage_and_they_differ_in_nothing_else():
    tasks = parsed("curate", parent="v0", budget="5", set="select.topics=50")
    assert [(key, arguments.pop("until")) for key, arguments in tasks.items()] == [(s, s) for s in STAGES]
    assert all(arguments == tasks["clean"] for arguments in tasks.values())
    assert (tasks["clean"]["parent"], tasks["clean"]["budget"]) == ("v0", 5)


def test_empty_parameters_are_unset():
    assert not {"parent", "budget"} & parsed("curate")["select"].keys()
    arguments = parsed("recurate", days="", before="")["curate"]
    window = load_config(arguments["config"], arguments["overrides"]).clean
    assert (window.days, window.before) == (None, None)


def test_only_embedding_gets_the_gpu_nodes():
    job = deploy("curate", embed_node_type="g5.xlarge")
    nodes = {
        cluster["job_cluster_key"]: cluster["new_cluster"]["node_type_id"] for cluster in job["job_clusters"]
    }
    assert [task["task_key"] for task in job["tasks"] if nodes[task["job_cluster_key"]] == "g5.xlarge"] == [
        "embed"
    ]


@pytest.mark.slow
def test_the_jobs_tasks_run_in_order_from_the_wheel(wheel, tmp_path):
    # A local catalog does not outlive its process, and a folder of the schema's name takes its place.
    (tmp_path / "main.benchbuilder").mkdir()
    with serve(reply) as server:
        serving = {"DATABRICKS_HOST": server.url.removesuffix("/v1"), "DATABRICKS_TOKEN": "token"}

        def run_task(command, **expected):
            printed = wheel.run(
                *command, "--json", cwd=tmp_path, DATABRICKS_AUTH_TYPE="pat", **serving, **expected
            )
            return json.loads(printed)

        def tasks(name, **parameters):
            job = deploy(name, source_table=str(ROOT / "examples" / "chats.jsonl"))
            return commands(job, set="select.topics=5", **parameters)

        curated = {key: run_task(command) for key, command in tasks("curate", version="v1").items()}
        recurated = {key: run_task(command) for key, command in tasks("recurate").items()}
        evaluated = {
            key: run_task(command, status=3 if key == "gate" else 0)
            for key, command in tasks("evaluate", version="2026-12-01", candidate="llama-8b").items()
        }

    assert all(curated[stage]["ran"] == [stage] for stage in STAGES[:-1])
    assert curated["select"]["questions"] == 10
    assert (recurated["curate"]["version"], recurated["curate"]["anchors"]) == ("2026-12-01", 2)
    assert recurated["tidy"]["tables"]
    assert evaluated["gate"]["verdict"] == "worse"
    assert "llama-8b" in evaluated["report"]["models"]
    assert set(server.paths) == {"/serving-endpoints/chat/completions"}
