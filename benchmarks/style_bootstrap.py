"""A bootstrap round of the style-controlled Korean board, against a dense scikit-learn refit.

BENCHBUILDER_DATA=... python benchmarks/style_bootstrap.py [--rounds 100] [--refits 100]
"""

import argparse
import os
import sys
import time
from pathlib import Path

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

from benchbuilder.stats.board import scorable
from benchbuilder.stats.games import tally
from benchbuilder.stats.intervals import Resampling, bounds, resampling_units
from benchbuilder.stats.scores import score
from benchbuilder.stats.style import StyleControl

sys.path.append(str(Path(__file__).parents[1] / "tests" / "stats"))
from published_verdicts import korean_games

TIMED = 10
CONVERGED = {"solver": "newton-cholesky", "tol": 1e-7}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=100)
    parser.add_argument("--refits", type=int, default=100, help="how many of the rounds scikit-learn repeats")
    args = parser.parse_args()
    control, resampling = StyleControl(formula="v0.1"), Resampling(rounds=args.rounds)
    games = scorable(korean_games(Path(os.environ["BENCHBUILDER_DATA"])), control)
    games = [game for game in games if game.model != game.baseline]
    table = tally(games)
    started = time.perf_counter()
    scores = score(table, control, resampling)
    our_seconds = (time.perf_counter() - started) / args.rounds

    # Upstream's expansion: a row for each unit of weight, doubled so that a tie is one win and one loss.
    rows = [game for game in games for _ in range(int(game.weight))]
    models = sorted({game.model for game in games})
    ours, theirs = np.array([g.style for g in rows]), np.array([g.baseline_style for g in rows])
    style = (ours - theirs) / (ours + theirs + 1)
    indicators = np.log(10) * (np.array([game.model for game in rows])[:, None] == models)
    x = np.tile(np.column_stack([indicators, (style - style.mean(axis=0)) / style.std(axis=0)]), (2, 1))
    y = np.array([game.outcome > 0 for game in rows] + [game.outcome == 1 for game in rows])
    prompt = np.tile(np.searchsorted(table.prompts, [game.prompt for game in rows]), 2)

    def refit(times: np.ndarray, **settings: object) -> np.ndarray:
        drawn = np.arange(len(y)).repeat(times[prompt].astype(int))
        fit = LogisticRegression(fit_intercept=False, **settings).fit(x[drawn], y[drawn])
        return 100 * expit(np.log(10) * fit.coef_[0, : len(models)])

    counts = resampling.counts(resampling_units(table.prompts, table.topics)[0]).T[: args.refits]
    # scikit-learn's defaults stop short of the optimum. They set the time, and converged fits the values.
    started = time.perf_counter()
    hasty = np.array([refit(times) for times in counts[:TIMED]]).T
    their_seconds = (time.perf_counter() - started) / hasty.shape[1]
    exact, *rest = (refit(times, **CONVERGED) for times in (np.ones(len(table.prompts)), *counts))
    refits = np.array(rest).T

    mine = [scores.models.index(model) for model in models]
    ends = [bounds(d, len(table.prompts), (0, 100)) for d in (scores.draws[mine, : len(counts)], refits)]
    print(f"{len(models)} models, {len(y)} expanded rows, {len(counts)} refits")
    print(f"a round: {1000 * our_seconds:.1f} ms against {1000 * their_seconds:.0f} ms")
    print(f"ratio: {their_seconds / our_seconds:.0f}x")
    print(f"largest difference in a score: {np.abs(scores.values[mine] - exact).max():.6f}")
    print(f"largest difference in an interval end: {np.abs(ends[0] - ends[1]).max():.6f}")
    print(
        f"scikit-learn's defaults against its converged fits: {np.abs(hasty - refits[:, :TIMED]).max():.3f}"
    )


if __name__ == "__main__":
    main()
