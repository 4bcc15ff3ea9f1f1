"""One question of a version. Apart from `versions`, so that plain code can use it without Spark."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Question:
    question_id: str
    """The prompt's id; for an imported question, the id that it came with."""
    prompt_id: str
    messages: list[dict[str, str]]
    """Ends with a user turn. Empty for a question known only from a battle file."""
    category: str
    topic_id: int | None = None
    topic: str | None = None
    score: int | None = None
    qualities: list[str] | None = None
    is_anchor: bool = False
    extra: str | None = None
    """JSON: whatever an imported question held that has no column."""
