"""Games with planted strengths and planted faults of the judge."""

import numpy as np

from benchbuilder.stats.games import Game, Style
from benchbuilder.stats.intervals import Resampling

QUICK = Resampling(rounds=200)


def play(strengths, prompts=range(200), *, judge="j", baseline="base", length=0.0, position=0.0, lost=0.0):
    """Stronger models write longer. An answer depends on its model and prompt alone, whoever judges it."""
    games = []
    for model, strength in strengths.items():
        for prompt in prompts:
            answer = np.random.default_rng([prompt, *model.encode()])
            verdict = np.random.default_rng([prompt, *model.encode(), *judge.encode()])
            tokens = round(400 * np.exp(0.3 * strength + answer.normal(0, 0.4)))
            style = Style(tokens, 0, int(answer.poisson(3)), int(answer.poisson(2)))
            merit = strength + answer.normal(0, 1.5) + length * (tokens - 400) / (tokens + 400)
            for first in (False, True):
                margin = merit + (position if first else -position) + verdict.normal(0, 0.7)
                outcome = None if verdict.random() < lost else 0.5 if abs(margin) < 0.2 else float(margin > 0)
                weight = 3 if abs(margin) > 2.5 else 1
                seen = {"model_first": first, "style": style, "baseline_style": Style(400, 0, 3, 2)}
                games.append(Game(model, baseline, f"p{prompt}", outcome, weight, judge, **seen))
    return games
