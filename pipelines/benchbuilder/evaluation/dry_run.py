"""What an evaluation would still have to pay for."""

from typing import Any

from benchbuilder.evaluation.answering import answer_request, text_of
from benchbuilder.evaluation.judging import judge_requests
from benchbuilder.evaluation.plan import Plan
from benchbuilder.evaluation.results import Results
from benchbuilder.llm.calls import prepare
from benchbuilder.llm.ledger import Ledger
from benchbuilder.llm.money import BYTES_PER_TOKEN, Estimate


def estimate(ledger: Ledger, results: Results, plan: Plan) -> dict[str, Any]:
    """An answer not yet written is taken to be of its model's usual length, and no follow-up is expected."""
    texts, steps = {answer.key: answer.answer for answer in results.answers}, []
    for model, questions in plan.answering:
        requests = [answer_request(model, question) for question in questions]
        cost = ledger.estimate(model, requests)
        steps.append(("answer", model.alias, cost))
        hashes = [prepare(model.identity, request.messages)[0] for request in requests]
        paid = {
            key: reply for key, reply in ledger.stored_replies(hashes).items() if not reply.status.retryable
        }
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
