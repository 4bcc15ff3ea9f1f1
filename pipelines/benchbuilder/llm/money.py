"""Tokens and dollars, before and after they are spent. Sizes are UTF-8 bytes: no tokenizer is at hand."""

from dataclasses import asdict, astuple, dataclass
from typing import Any

from benchbuilder.config import Price

PAID_TRIES = 2
"""How often one run pays for a request whose reply is empty, unreadable or timed out."""
USUAL_OUTPUT_TOKENS = 500
"""The guess at a reply's length until the ledger knows better."""
BYTES_PER_TOKEN = 4
TEMPLATE_TOKENS = 100
"""The most that a server is expected to wrap round a request. No byte of the rest makes over one token."""


def dollars(price: Price | None, input_tokens: float, output_tokens: float) -> float | None:
    return (input_tokens * price.input + output_tokens * price.output) / 1e6 if price else None


@dataclass(frozen=True)
class Estimate:
    """What is still to pay. Dollars are None without a price; the worst case also without an output limit."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    dollars: float | None = 0.0
    worst_dollars: float | None = 0.0

    def __add__(self, other: "Estimate") -> "Estimate":
        pairs = zip(astuple(self), astuple(other), strict=True)
        sums: list[Any] = [None if a is None or b is None else a + b for a, b in pairs]
        return Estimate(*sums)

    def __mul__(self, factor: float) -> "Estimate":
        if not factor:
            return Estimate()
        calls, read, written = (round(count * factor) for count in astuple(self)[:3])
        likely, worst = (amount and amount * factor for amount in (self.dollars, self.worst_dollars))
        return Estimate(calls, read, written, likely, worst)

    __rmul__ = __mul__

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def estimate(calls: int, size: int, price: Price | None, usual_output: float, limit: int | None) -> Estimate:
    """For `calls` requests of `size` bytes in all, whose replies can have `limit` tokens each."""
    if not calls:
        return Estimate()
    read = round(size / BYTES_PER_TOKEN)
    written = round(calls * (usual_output if limit is None else min(usual_output, limit)))
    most_read = PAID_TRIES * (size + calls * TEMPLATE_TOKENS)
    worst = None if limit is None else dollars(price, most_read, PAID_TRIES * calls * limit)
    return Estimate(calls, read, written, dollars(price, read, written), worst)


@dataclass
class Spend:
    """What one command has sent. `dollars` leaves out the `unpriced_calls`."""

    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    dollars: float = 0.0
    unpriced_calls: int = 0

    def add(self, input_tokens: int, output_tokens: int, cost: float | None) -> None:
        self.calls += 1
        self.input_tokens += input_tokens
        self.output_tokens += output_tokens
        self.dollars += cost or 0.0
        self.unpriced_calls += cost is None

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)

    def __str__(self) -> str:
        tokens = f"{self.input_tokens + self.output_tokens:,} tokens"
        if self.unpriced_calls == self.calls:
            return tokens
        return f"{tokens}, ${self.dollars:,.{2 if self.dollars >= 1 else 4}f}"
