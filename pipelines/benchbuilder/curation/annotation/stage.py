"""Labelling prompts in one of three ways, and handing selection its shortlist."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from benchbuilder.config import Config
from benchbuilder.curation.annotation import adaptive, builtin
from benchbuilder.curation.annotation.annotator import Annotator
from benchbuilder.curation.frames import lot
from benchbuilder.curation.selection.candidates import collect_candidates, first_of_each
from benchbuilder.curation.selection.draw import Candidate, Shortlist, Standing, fill_topic, topic_order
from benchbuilder.curation.selection.screens import Screens
from benchbuilder.progress import log
from benchbuilder.store.fill import Pace, fill
from benchbuilder.store.tables import LABELS
from benchbuilder.store.workspace import Workspace

_BUILTIN_CHUNK = 500_000
# The LLM's screen comes after the survey, and may cost a few topics their questions.
_SPARE_TOPICS = 0.03


def label_all(workspace: Workspace, prompts: DataFrame, annotator: Annotator | None) -> int:
    """Store a label for each prompt that lacks one, and return how many were added."""
    if annotator:
        missing = prompts.join(workspace.read(LABELS, annotator=annotator.key), "prompt_id", "left_anti")
        return _store(workspace, annotator.key, annotator.label_all(missing))
    key = builtin.annotator_key()
    return fill(
        workspace,
        LABELS,
        prompts.select("prompt_id", "text"),
        key="prompt_id",
        stored=lambda: workspace.read(LABELS, annotator=key),
        compute=lambda chunk: _with_score(builtin.label(chunk.rows), key),
        pace=Pace(_BUILTIN_CHUNK, _BUILTIN_CHUNK),
        label="annotate",
    )


def with_labels(prompts: DataFrame, labels: DataFrame) -> DataFrame:
    """`prompts` with `qualities` and `score`. A label that a prompt already has, from its log, stands."""
    stored = labels.select("prompt_id", F.col("qualities").alias("stored")).dropDuplicates(["prompt_id"])
    labelled = prompts.join(stored, "prompt_id", "left").withColumn(
        "qualities", F.coalesce("qualities", "stored")
    )
    return labelled.withColumn("score", F.array_size("qualities")).drop("stored")


def label_adaptively(
    workspace: Workspace,
    prompts: DataFrame,
    vectors: DataFrame,
    annotator: Annotator,
    screens: Screens,
    config: Config,
    wanted_topics: int,
) -> Shortlist:
    """Survey the topics of `prompts`. Only the labels asked for here count, whatever else is stored."""
    rule, order = config.select, lot(config.seed, "draw")
    members = prompts.where("topic_id IS NOT NULL")
    sizes = {topic_id: size for topic_id, size in members.groupBy("topic_id").count().collect()}
    pooled = first_of_each(members, max(adaptive.POOL, 5 * rule.per_topic), order, "topic_id")
    by_topic: dict[int | None, list[Candidate]] = {topic_id: [] for topic_id in sizes}
    for candidate in collect_candidates(pooled, vectors, order):
        by_topic[candidate.topic_id].append(candidate)
    pools = [adaptive.Pool(t, sizes[t], _features(by_topic[t])) for t in topic_order(sizes, config.seed)]

    def ask(places: Sequence[tuple[int, int]]) -> list[int | None]:
        log.info(
            "annotate: %s topics have passed; asking about %s more prompts",
            _passed(pools),
            f"{len(places):,}",
        )
        labelled = label_candidates([by_topic[topic_id][place] for topic_id, place in places], annotator)
        for (topic_id, place), candidate in zip(places, labelled, strict=True):
            by_topic[topic_id][place] = candidate
        return [None if candidate.qualities is None else len(candidate.qualities) for candidate in labelled]

    def hard(pool: adaptive.Pool) -> list[Candidate]:
        asked = zip(by_topic[pool.topic_id], pool.scores, strict=False)
        return [candidate for candidate, score in asked if score is not None and score >= rule.min_score]

    def can_fill(pool: adaptive.Pool) -> bool:
        return bool(fill_topic(filter(screens.passes, hard(pool)), rule.per_topic))

    spare = int(np.ceil(_SPARE_TOPICS * wanted_topics)) if config.annotate.screen else 0
    adaptive.survey(pools, ask, can_fill, rule.min_topic_mean, wanted_topics + spare)
    store_labels(
        workspace, annotator, [c for pool in pools for c in by_topic[pool.topic_id][: len(pool.scores)]]
    )
    annotator.check_losses()

    standings = [Standing(p.topic_id, Counter(p.known.astype(int).tolist()), p.passed) for p in pools]
    candidates = [candidate for pool in pools if pool.passed for candidate in hard(pool)]
    return Shortlist(
        standings, candidates, sum((Counter(standing.scores) for standing in standings), Counter())
    )


def label_candidates(candidates: Sequence[Candidate], annotator: Annotator) -> list[Candidate]:
    """The same candidates, with a label for each that lacked one and could get one."""
    unlabelled = {
        candidate.prompt_id: candidate.messages for candidate in candidates if candidate.qualities is None
    }
    found = dict(zip(unlabelled, annotator.label(unlabelled), strict=True))
    return [replace(each, qualities=found.get(each.prompt_id, each.qualities)) for each in candidates]


def store_labels(workspace: Workspace, annotator: Annotator, candidates: Sequence[Candidate]) -> None:
    given = [c for c in candidates if c.qualities is not None and c.prompt_id in annotator.labelled]
    rows = [{"prompt_id": candidate.prompt_id, "qualities": candidate.qualities} for candidate in given]
    labels = workspace.frame("prompt_id string, qualities array<string>", rows)
    _store(
        workspace,
        annotator.key,
        labels.join(workspace.read(LABELS, annotator=annotator.key), "prompt_id", "left_anti"),
    )


def _store(workspace: Workspace, key: str, labels: DataFrame) -> int:
    count = labels.count()
    if count:
        workspace.append(LABELS, _with_score(labels, key))
    return count


def _with_score(labels: DataFrame, key: str) -> DataFrame:
    return labels.withColumns({"annotator": F.lit(key), "score": F.array_size("qualities")})


def _features(candidates: Sequence[Candidate]) -> np.ndarray:
    """The embedding and the length: neither knows anything of the rubric."""
    lengths = np.log([min(len(candidate.text), 3000) for candidate in candidates], dtype=np.float32)
    return np.column_stack([[candidate.vector for candidate in candidates], lengths])


def _passed(pools: Sequence[adaptive.Pool]) -> int:
    return sum(pool.passed is True for pool in pools)
