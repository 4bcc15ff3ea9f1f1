"""Logistic regression with one intercept for each group of rows and a few shared slopes.

The intercepts' block of the Hessian is diagonal, so a Newton step needs a few passes over the rows and a
solve the size of the slopes. No indicator matrix is built, which makes a thousand exact refits affordable.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from benchbuilder.errors import BenchBuilderError

MAX_STEPS = 200
MAX_SLOPE = 25  # log-odds for one standard deviation: only a slope on its way to infinity gets here
TOLERANCE = 1e-6  # on the last step; the error left is about its square
FAINT_RIDGE = 1e-5  # keeps the intercept of a group that lost every game finite, and moves no other


class ConvergenceError(BenchBuilderError):
    """A fit has no finite solution."""


@dataclass(frozen=True, eq=False)
class Logistic:
    group: np.ndarray
    """Each row's group, in ascending order."""
    groups: int
    features: np.ndarray
    """Features by rows."""
    offset: np.ndarray
    intercept_ridge: float = FAINT_RIDGE
    slope_ridge: float = 0.0

    def fit(self, wins: np.ndarray, totals: np.ndarray, start: np.ndarray | None = None) -> np.ndarray:
        """The intercepts, then the slopes, that best explain `wins` out of `totals` on each row."""
        rows = np.flatnonzero(totals)
        group, offset, wins, totals = self.group[rows], self.offset[rows], wins[rows], totals[rows]
        features = self.features.take(rows, axis=1)
        edges = np.flatnonzero(np.diff(group, prepend=-1))

        def by_group(values: np.ndarray) -> np.ndarray:
            sums = np.zeros((*values.shape[:-1], self.groups))
            sums[..., group[edges]] = np.add.reduceat(values, edges, axis=-1)
            return sums

        solution = np.zeros(self.groups + len(features)) if start is None else start.copy()
        intercepts, slopes = solution[: self.groups], solution[self.groups :]
        for _ in range(MAX_STEPS):
            chance = expit(intercepts[group] + slopes @ features + offset)
            expected = totals * chance
            residual, curvature = wins - expected, expected * (1 - chance)
            weighted = features * curvature
            diagonal, cross = by_group(curvature) + self.intercept_ridge, by_group(weighted)
            alone = (by_group(residual) - self.intercept_ridge * intercepts) / diagonal
            schur = weighted @ features.T - (cross / diagonal) @ cross.T
            # Least squares, because two features may be copies of each other on a small slice.
            slope_step = np.linalg.lstsq(
                schur + self.slope_ridge * np.eye(len(slopes)),
                features @ residual - self.slope_ridge * slopes - cross @ alone,
                rcond=1e-10,
            )[0]
            step = np.concatenate([alone - slope_step @ cross / diagonal, slope_step])
            size = np.abs(step).max()
            solution += step / max(1, size)  # far from the optimum a full step overshoots
            if np.any(np.abs(slopes) > MAX_SLOPE):
                break
            if size < TOLERANCE:
                return solution
        raise ConvergenceError(
            "The style fit does not converge, because style alone predicts the verdicts; "
            "add prompts or models, control for fewer features, or use the penalised v0.1 formula."
        )
