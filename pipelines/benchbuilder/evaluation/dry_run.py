"""What an evaluation would still have to pay for."""

from typing import Any

from pyspark.sql import functions as F

from benchbuilder.evaluation.answering import answer_request, text_of
from benchbuilder.evaluation.judging import judge_requests
from benchbuilder.evaluation.plan import Plan
from benchbuilder.evaluation.results import Results
from benchbuilder.llm.calls import Reply, Status, prepare
from benchbuilder.llm.ledger import Ledger
from benchbuilder.llm.money import BYTES_PER_TOKEN, Estimate
from benchbuilder.store.tables import LLM_CALLS
from benchbuilder.store.workspace import Workspace, collect


def estimate(workspace: Workspace, ledger: Ledger, results: Results, plan: Plan) -> dict[str, Any]:
    """An answer not yet written is taken to be of its model's usual length, and no follow-up is expected."""
    texts, steps = {answer.key: answer.answer for answer in results.answers}, []
    for model, questions in plan.answering:
        requests = [answer_request(model, question) for question in questions]
        cost = ledger.estimate(model, requests)
        steps.append(("answer", model.alias, cost))
        hashes = [prepare(model.identity, request.messages)[0] for request in requests]
        paid = _paid_replies(workspace, hashes)
        size = BYTES_PER_TOKEN * cost.output_tokens // max(cost.calls, 1)
        for question, key in zip(questions, hashes, strict=True):
            text = text_of(paid[key]) if key in paid else model.alias.ljust(size + len(model.alias))
            texts[model.alias, question.question_id] = text
    for judge, fixtures in plan.judging:
        requests = [request for _, request in judge_requests(fixtures, texts)]
        steps.append(("judge", judge.alias, ledger.estimate(judge, requests)))
    return {
        "plan": [{"step": step, "model": alias, **cost.as_dict()} for step, alias, cost in steps],
        "estimate": sum((cost for _, _, cost in steps), Estimate()).as_dict(),
    }


def _paid_replies(workspace: Workspace, hashes: list[str]) -> dict[str, Reply]:
    if not workspace.exists(LLM_CALLS):
        return {}
    wanted = workspace.frame("request_hash string", [{"request_hash": key} for key in hashes])
    is_final = F.col("status").isin([status.value for status in Status if not status.retryable])
    rows = collect(workspace.read(LLM_CALLS).where(is_final).join(wanted, "request_hash", "left_semi"))
    return {row["request_hash"]: Reply.from_row(row) for row in rows}
