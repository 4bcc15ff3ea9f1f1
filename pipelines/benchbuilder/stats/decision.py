"""The ship decision: is a candidate better than another model?"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from scipy.special import ndtri

from benchbuilder.errors import InputError
from benchbuilder.stats.board import scorable
from benchbuilder.stats.games import Game, tally
from benchbuilder.stats.intervals import DEFAULT_RESAMPLING, FEWEST_UNITS, MIN_UNITS, Resampling, Z, estimate
from benchbuilder.stats.scores import Control, score

POWER = 0.8  # the chance that `more_prompts` settle it, if the difference seen so far is the true one


@dataclass(frozen=True)
class Decision:
    candidate: str
    other: str
    difference: float
    """The candidate's score less the other's, on the prompts that both have verdicts on."""
    lower: float
    upper: float
    verdict: Literal["better", "worse", "undecided"]
    prompts: int
    more_prompts: int | None
    """0 once decided. None where the two are level, so that no number would do."""
    small: bool


def decide(
    games: Iterable[Game],
    candidate: str,
    other: str,
    control: Control = None,
    resampling: Resampling = DEFAULT_RESAMPLING,
) -> Decision:
    """Compare two models, either of which may be the baseline. Other models only inform a style fit."""
    pair = (candidate, other)
    usable = scorable(list(games), control)
    shared = _prompts_met(usable, candidate) & _prompts_met(usable, other)
    if candidate == other or not shared:
        raise InputError(
            f"{candidate} and {other} are not two models judged on the same prompts; name two that are."
        )
    table = tally(
        game
        for game in usable
        if ((game.baseline, game.prompt) in shared if game.model in pair else control is not None)
    )
    scores = score(table, control, resampling)
    ours, theirs = (table.models.index(model) for model in pair)
    units = int(min(scores.units[ours], scores.units[theirs]))
    draws = scores.draws[ours] - scores.draws[theirs]
    gap = estimate(scores.values[ours] - scores.values[theirs], draws, units, (-100, 100))

    more: int | None = 0
    if not gap.excludes(0):
        more = _more_prompts(gap.value, float(draws.std()), len(shared))
    return Decision(
        candidate=candidate,
        other=other,
        difference=gap.value,
        lower=gap.lower,
        upper=gap.upper,
        verdict="better" if gap.lower > 0 else "worse" if gap.upper < 0 else "undecided",
        prompts=len(shared),
        more_prompts=more,
        small=units < MIN_UNITS,
    )


def _prompts_met(games: list[Game], model: str) -> set[tuple[str, str]]:
    met = {(game.baseline, game.prompt) for game in games if model in (game.model, game.baseline)}
    if not met:
        known = sorted({name for game in games for name in (game.model, game.baseline)})
        raise InputError(
            f"{model} has no verdict that can be scored; choose from {', '.join(known) or 'none'}."
        )
    return met


def _more_prompts(difference: float, error: float, prompts: int) -> int | None:
    if abs(difference) < 1e-6:
        return None
    needed = prompts * ((Z + ndtri(POWER)) * error / difference) ** 2
    return max(math.ceil(needed), FEWEST_UNITS, prompts + 1) - prompts
