"""Whether harder prompts tell models further apart."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from benchbuilder.stats.board import leaderboard, scorable
from benchbuilder.stats.decision import decide
from benchbuilder.stats.games import Game
from benchbuilder.stats.intervals import DEFAULT_RESAMPLING, MIN_UNITS, Estimate, Resampling
from benchbuilder.stats.quality import quality


@dataclass(frozen=True)
class Separation:
    hardness: int
    prompts: int
    gap: Estimate | None
    """The lead of the strongest model of the whole board over its weakest, on this level's prompts."""
    separability: Estimate
    sample: int
    """Separability grows with the number of prompts, so every level's is taken on this many."""


def separation_by_hardness(
    games: Iterable[Game], hardness: Mapping[str, float], resampling: Resampling = DEFAULT_RESAMPLING
) -> list[Separation]:
    """One entry for each whole hardness score that has enough prompts. `hardness` is keyed by prompt."""
    usable = scorable(list(games), None)
    levels: dict[int, list[Game]] = defaultdict(list)
    for game in usable:
        if game.prompt in hardness:
            levels[round(hardness[game.prompt])].append(game)
    prompts = {level: {game.prompt for game in own} for level, own in sorted(levels.items())}
    prompts = {level: own for level, own in prompts.items() if len(own) >= MIN_UNITS}
    if not prompts:
        return []
    rows = leaderboard(usable, resampling=resampling).rows
    strongest, weakest = rows[0].model, rows[-1].model
    sample = min(map(len, prompts.values()))

    found = []
    for level, own in prompts.items():
        drawn = set(resampling.generator("hardness", str(level)).permutation(sorted(own))[:sample].tolist())
        board = leaderboard((game for game in levels[level] if game.prompt in drawn), resampling=resampling)
        met = [{g.prompt for g in levels[level] if m in (g.model, g.baseline)} for m in (strongest, weakest)]
        gap = None
        if met[0] & met[1]:
            lead = decide(levels[level], strongest, weakest, resampling=resampling)
            gap = Estimate(lead.difference, lead.lower, lead.upper)
        found.append(
            Separation(level, len(own), gap, quality(board.rows, None, resampling).separability, sample)
        )
    return found
