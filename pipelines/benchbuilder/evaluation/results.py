"""A version's answers and verdicts: reading them from the workspace, and writing them to it."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from typing import Any

from benchbuilder.evaluation.records import Answer, Verdict
from benchbuilder.store.evaluation_tables import ANSWERS, STYLE_FITS, VERDICTS
from benchbuilder.store.question import Question
from benchbuilder.store.tables import Table
from benchbuilder.store.versions import Version, get_questions, get_version
from benchbuilder.store.workspace import Workspace, collect

_ANSWER_KEY = ("version", "model", "question_id")
_VERDICT_KEY = ("version", "judge", "model", "baseline", "question_id", "game")


@dataclass(frozen=True)
class Results:
    version: Version
    questions: list[Question]
    answers: list[Answer] = field(default_factory=list)
    verdicts: list[Verdict] = field(default_factory=list)
    fits: dict[str, str] = field(default_factory=dict)
    """Frozen style coefficients, by the settings that they were fitted under."""


def load_results(workspace: Workspace, version: str, *, full: bool = False) -> Results:
    """Everything known of a version. Reasoning, judgments and `extra` are bulky, and come only if `full`."""
    stored = get_version(workspace, version)
    questions = get_questions(workspace, stored)
    position = {question.question_id: n for n, question in enumerate(questions)}
    unwanted = ("version", "prompt_id", *(() if full else ("reasoning", "judgment", "extra")))

    def read(table: Table) -> list[dict[str, Any]]:
        if not workspace.exists(table):
            return []
        rows = collect(workspace.read(table, version=version).drop(*unwanted))
        return [row for row in rows if row["question_id"] in position]

    answers = [Answer(**row) for row in read(ANSWERS)]
    verdicts = [Verdict(**row) for row in read(VERDICTS)]
    return Results(
        stored,
        questions,
        sorted(answers, key=lambda a: (a.model, position[a.question_id])),
        sorted(verdicts, key=lambda v: (v.judge, v.model, v.baseline, position[v.question_id], v.game)),
        {row["fit_key"]: row["fit"] for row in workspace.rows(STYLE_FITS, version=version)},
    )


def save_answers(workspace: Workspace, results: Results, answers: Sequence[Answer]) -> None:
    if answers:
        workspace.upsert(ANSWERS, workspace.frame(ANSWERS, _rows(results, answers)), _ANSWER_KEY)


def save_verdicts(workspace: Workspace, results: Results, verdicts: Sequence[Verdict]) -> None:
    if verdicts:
        workspace.upsert(VERDICTS, workspace.frame(VERDICTS, _rows(results, verdicts)), _VERDICT_KEY)


def drop_verdicts(workspace: Workspace, results: Results, verdicts: Sequence[Verdict]) -> None:
    if verdicts:
        workspace.delete(VERDICTS, workspace.frame(VERDICTS, _rows(results, verdicts)).select(*_VERDICT_KEY))


def save_fits(workspace: Workspace, results: Results, fits: dict[str, str]) -> None:
    shared = {"version": results.version.version, "created_at": datetime.now(UTC)}
    if rows := [{**shared, "fit_key": key, "fit": fit} for key, fit in fits.items()]:
        workspace.upsert(STYLE_FITS, workspace.frame(STYLE_FITS, rows), ["version", "fit_key"])


def _rows(results: Results, records: Iterable[Answer | Verdict]) -> list[dict[str, Any]]:
    prompt_ids = {question.question_id: question.prompt_id for question in results.questions}
    return [
        {"version": results.version.version, "prompt_id": prompt_ids[record.question_id], **asdict(record)}
        for record in records
    ]
