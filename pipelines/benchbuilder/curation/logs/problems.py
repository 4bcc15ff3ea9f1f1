"""Why a row gives no conversation, and the limits on what is read."""

from collections.abc import Iterable

MAX_ROW_BYTES = 32 << 20
MAX_DEPTH = 1000
MAX_DOCUMENT_BYTES = 4 << 30

PROBLEMS = {
    "unreadable": "The row is not valid JSON, CSV or UTF-8, or its messages are malformed.",
    "too_large": "The row passes the size limit.",
    "too_deep": "The row passes the nesting limit.",
    "no_prompt": "No field of the row holds a prompt.",
    "no_user_turn": "The user says nothing.",
    "opens_with_assistant": "The assistant speaks first.",
    "has_image": "The user sent an image.",
    "has_attachment": "The user sent audio, video or a file.",
    "missing_history": "The row continues a conversation whose start is not in the log.",
    "deleted": "The log marks the message as deleted.",
    "failed_call": "The logged call failed.",
    "not_chat": "The logged call is not a chat: embeddings, for example.",
    "own_call": "The call came from benchbuilder's own annotator or judge.",
    "folded": "The row is part of a conversation that another row carries.",
}


class Problem(Exception):
    """One row's fault. `detail` is stored, so it never quotes the row's text."""

    def __init__(self, reason: str, detail: str | None = None) -> None:
        assert reason in PROBLEMS
        super().__init__(reason, detail)
        self.reason, self.detail = reason, detail


NOT_UTF8 = "the text is not UTF-8"


def too_large() -> Problem:
    return Problem("too_large", f"the row is over {MAX_ROW_BYTES >> 20} MB")


def too_deep() -> Problem:
    return Problem("too_deep", f"the row is nested over {MAX_DEPTH:,} levels deep")


def listed(fields: Iterable[str]) -> str:
    names = [" ".join(str(name).split())[:40] for name in fields]
    return ", ".join(names[:30] + ["..."] * (len(names) > 30)) or "none"
