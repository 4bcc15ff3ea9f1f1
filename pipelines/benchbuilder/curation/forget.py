"""The `forget` command: the one sanctioned change to a version."""

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from benchbuilder.config import Config
from benchbuilder.curation.curate import log_questions
from benchbuilder.errors import ConfigError
from benchbuilder.progress import log
from benchbuilder.store import tables
from benchbuilder.store.forgotten import KINDS, value_hash
from benchbuilder.store.tracking import Tracker
from benchbuilder.store.upkeep import ALL_TABLES, erase_history
from benchbuilder.store.versions import Version, get_questions, list_versions, version_row
from benchbuilder.store.workspace import Workspace, collect


def forget(
    workspace: Workspace, config: Config, *, users: Sequence[str], ids: Sequence[str], rows: Sequence[str]
) -> dict[str, Any]:
    """Remove the named rows and their prompts everywhere. If it is interrupted, running it again finishes it."""
    if not (users or ids or rows):
        raise ConfigError("Nothing was named; give --user, --id or --row.")
    matched = _list_as_forgotten(workspace, users, ids, rows)
    hashes = workspace.read(tables.FORGOTTEN).select("value_hash")

    def listed(frame: DataFrame, kind: str) -> DataFrame:
        return frame.join(hashes, value_hash(kind, F.col(kind)) == F.col("value_hash"), "left_semi")

    def keys(frame: DataFrame, column: str) -> set[str]:
        return {key for (key,) in listed(frame, "prompt_id").select(column).distinct().collect()}

    in_logs, in_questions = (
        keys(workspace.read(tables.SOURCES), "stage_key"),
        keys(workspace.read(tables.QUESTIONS), "version"),
    )
    versions = list_versions(workspace)
    holders = [v for v in versions if v.version in in_questions or v.stage_keys.get("dedup") in in_logs]
    _unname_topics(workspace, listed(workspace.read(tables.ASSIGNMENTS), "prompt_id"), versions)

    calls = workspace.read(tables.LLM_CALLS).select(
        "request_hash", F.explode("prompt_ids").alias("prompt_id")
    )
    _delete(workspace, tables.LLM_CALLS, listed(calls, "prompt_id").select("request_hash"))
    for table in ALL_TABLES:
        for kind in (kind for kind in KINDS if kind in table.columns and workspace.exists(table)):
            _delete(workspace, table, listed(workspace.read(table), kind).select(kind))

    withdrawn = _mark_withdrawn(workspace, config, versions, holders)
    log.info("forget: removing old files")
    for table in ALL_TABLES:
        if {"prompt_id", "prompt_ids", "name"} & table.columns.keys():
            erase_history(workspace, table)
    held = [{"version": v.version, "withdrawn": withdrawn[v.version]} for v in holders]
    return {"rows": matched, "versions": held}


def _list_as_forgotten(
    workspace: Workspace, users: Sequence[str], ids: Sequence[str], rows: Sequence[str]
) -> int:
    """Record the names and their prompts first: from then on, no run lets them back in. Returns the rows matched."""
    place = F.concat_ws(":", "origin", "position")
    named = (
        F.col("user").isin(list(users))
        | F.col("source_id").isin(list(ids))
        | F.col("prompt_id").isin(list(ids))
    )
    for row in rows:
        named |= (place == row) | place.endswith(f"/{row}")
    columns = ["origin", "position", *KINDS]
    seen = (
        workspace.read(tables.SOURCES).select(columns).union(workspace.read(tables.CLEANED).select(columns))
    )
    matched = seen.where(named).distinct()
    questions = workspace.read(tables.QUESTIONS).where(F.col("question_id").isin(list(ids)))
    given = [{"kind": "user", "value": user} for user in users]
    given += [{"kind": kind, "value": value} for value in ids for kind in ("source_id", "prompt_id")]

    def hashed(frame: DataFrame, kind: str, column: str) -> DataFrame:
        return frame.select(F.lit(kind).alias("kind"), value_hash(kind, F.col(column)).alias("value_hash"))

    typed = workspace.frame("kind string, value string", given)
    parts = [hashed(typed.where(F.col("kind") == kind), kind, "value") for kind in KINDS]
    parts += [hashed(frame, "prompt_id", "prompt_id") for frame in (matched, questions)]
    entries = reduce(lambda first, second: first.union(second), parts).dropna().distinct()
    count = matched.count() or questions.count()
    workspace.insert_missing(
        tables.FORGOTTEN, entries.withColumn("forgotten_at", F.current_timestamp()), ["value_hash"]
    )
    return count


def _delete(workspace: Workspace, table: tables.Table, matching: DataFrame) -> None:
    if not matching.isEmpty():
        log.info("forget: removing rows from %s", table.name)
        workspace.delete(table, matching)


def _unname_topics(workspace: Workspace, leaving: DataFrame, versions: Sequence[Version]) -> None:
    """A topic's keywords and name are the words of its prompts, so one that loses half of them loses these too."""
    lost = leaving.groupBy("stage_key", "topic_id").count()
    topics = workspace.read(tables.TOPICS).join(lost, ["stage_key", "topic_id"]).where("2 * count >= size")
    emptied = collect(topics.select("stage_key", "topic_id"))
    if not emptied:
        return
    pairs = [
        (v, row["topic_id"])
        for v in versions
        for row in emptied
        if v.stage_keys.get("topics") == row["stage_key"]
    ]
    scores = [
        {"stage_key": version.stage_keys["select"], "topic_id": topic_id} for version, topic_id in pairs
    ]
    questions = [{"version": version.version, "topic_id": topic_id} for version, topic_id in pairs]
    plain = "concat('topic ', stored.topic_id)"
    by_stage, by_version = "stage_key string, topic_id int", "version string, topic_id int"
    workspace.update(tables.TOPIC_SCORES, workspace.frame(by_stage, scores), f"name = {plain}")
    workspace.update(tables.QUESTIONS, workspace.frame(by_version, questions), f"topic = {plain}")
    workspace.update(tables.TOPICS, workspace.frame(by_stage, emptied), f"name = {plain}, keywords = array()")


def _mark_withdrawn(
    workspace: Workspace, config: Config, versions: Sequence[Version], holders: Sequence[Version]
) -> dict[str, int]:
    """Counted from what is left, so that a second run gets the same. MLflow's copies are removed, and the table redone."""
    tracker, withdrawn = Tracker(workspace, config.experiment), {}
    for version in versions:
        left = get_questions(workspace, version)
        gone = withdrawn[version.version] = version.questions - len(left)
        if gone == version.withdrawn and version not in holders:
            continue
        for run in tracker.runs(version.version):
            run.delete_artifacts()
        run = tracker.version_run(version.version)
        log_questions(run, left)
        if gone != version.withdrawn:
            run.log(tags={"benchbuilder.withdrawn": f"in part: {gone} of {version.questions} questions"})
            row = version_row(replace(version, withdrawn=gone))
            workspace.upsert(tables.VERSIONS, workspace.frame(tables.VERSIONS, [row]), ["version"])
    return withdrawn
