"""What the driver tells a chunk's tasks. Apart from `sender`, so that the driver need not import the SDK."""

from dataclasses import dataclass

from benchbuilder.config import ModelConfig
from benchbuilder.llm.endpoint import Server

# OpenAI embeds up to 8,192 tokens an input, and no byte makes more than one.
INPUT_BYTES = 8000
BATCH_INPUTS = 128
BATCH_TOKENS = 30_000


@dataclass(frozen=True)
class Plan:
    model: ModelConfig
    servers: tuple[Server, ...]
    output_limit: int | None
    tasks: int = 1
    """The limits and the dollars are divided among this many."""
    dollars: float | None = None
    """What is left of the budget."""
    seconds: float = float("inf")
    """After this long a task begins no more calls."""
    retry_seconds: float = 120
    patience: int = 20
    """A task gives up on the endpoint after losing this many calls in a row."""
    reached: bool = False
    """Whether the server has answered in this command: if so, silence is an outage, not a wrong address."""
