"""The bundle's jobs with their references filled in, as a deployment and then a run would fill them."""

import re
from graphlib import TopologicalSorter

import yaml
from installed import ROOT

BUNDLE = yaml.safe_load((ROOT / "databricks.yml").read_text())
JOBS = {
    name: job
    for pattern in BUNDLE["include"]
    for path in sorted(ROOT.glob(pattern))
    for name, job in yaml.safe_load(path.read_text())["resources"]["jobs"].items()
}
_DEPLOYED = re.compile(r"\$\{([\w.]+)\}")
_AT_RUN_TIME = re.compile(r"\{\{([\w.]+)\}\}")


def deploy(name, target="prod", **variables):
    defaults = {key: spec["default"] for key, spec in BUNDLE["variables"].items() if "default" in spec}
    required = {"catalog": "main", "source_table": "main.logs.chats"}
    chosen = defaults | required | BUNDLE["targets"][target].get("variables", {}) | variables
    known = {f"var.{key}": chosen[key] for key in BUNDLE["variables"]} | {
        "bundle.target": target,
        "workspace.file_path": str(ROOT),
        "workspace.current_user.userName": "user@example.com",
        "workspace.current_user.short_name": "user",
    }
    for key, experiment in BUNDLE["resources"]["experiments"].items():
        known[f"resources.experiments.{key}.name"] = experiment["name"]
    return _fill(JOBS[name], _DEPLOYED, known)


def commands(job, today="2026-12-01", **parameters):
    """Each task's entry point and arguments, in an order that its dependencies allow."""
    values = {parameter["name"]: parameter["default"] for parameter in job["parameters"]}
    assert parameters.keys() <= values.keys()
    known = {f"job.parameters.{key}": value for key, value in (values | parameters).items()}
    known |= {"job.run_id": "1234", "job.start_time.iso_date": today}
    tasks = {task["task_key"]: _fill(task["python_wheel_task"], _AT_RUN_TIME, known) for task in job["tasks"]}
    needs = {task["task_key"]: [d["task_key"] for d in task.get("depends_on", [])] for task in job["tasks"]}
    return {
        key: [tasks[key]["entry_point"], *tasks[key]["parameters"]]
        for key in TopologicalSorter(needs).static_order()
    }


def _fill(value, reference, known):
    if isinstance(value, dict):
        return {key: _fill(item, reference, known) for key, item in value.items()}
    if isinstance(value, list):
        return [_fill(item, reference, known) for item in value]
    if not isinstance(value, str):
        return value
    if whole := reference.fullmatch(value):
        return _fill(known[whole[1]], reference, known)
    return reference.sub(lambda found: _fill(known[found[1]], reference, known), value)
