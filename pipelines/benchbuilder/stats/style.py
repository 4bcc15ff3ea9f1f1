"""Style features by the two published formulas, and coefficients that can be frozen."""

import json
from dataclasses import asdict, dataclass
from typing import Literal

import numpy as np

from benchbuilder.errors import ConfigError, InputError
from benchbuilder.stats.games import Style

COUNTS = {"length": ("tokens",), "markdown": ("headers", "lists", "bold")}


@dataclass(frozen=True)
class StyleControl:
    """Which style to control for, with coefficients fitted on the games at hand."""

    features: tuple[str, ...] = ("length", "markdown")
    formula: Literal["v0.1", "v2.0"] = "v2.0"
    centred: bool = True
    """As published, scores are read at the mean style of all candidates. False reads them at the baseline's
    own style, which also removes an advantage that all candidates share."""

    def __post_init__(self) -> None:
        if not self.features or set(self.features) - set(COUNTS):
            raise ConfigError(f"Cannot control for {self.features!r}; choose length, markdown or both.")
        if self.formula not in ("v0.1", "v2.0"):
            raise ConfigError(f"There is no style formula {self.formula!r}; choose v0.1 or v2.0.")
        object.__setattr__(self, "features", tuple(sorted(set(self.features))))

    @property
    def counts(self) -> list[str]:
        return [count for feature in self.features for count in COUNTS[feature]]


@dataclass(frozen=True)
class StyleTerm:
    """Adds `coefficient * (contrast - mean) / scale` to a game's log-odds."""

    count: str
    mean: float
    scale: float
    coefficient: float


@dataclass(frozen=True)
class StyleCoefficients:
    """A finished style fit. Scoring with it in place of a `StyleControl` makes each model's score its own."""

    control: StyleControl
    terms: tuple[StyleTerm, ...]

    def to_json(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_json(cls, text: str) -> "StyleCoefficients":
        try:
            stored = json.loads(text)
            return cls(StyleControl(**stored["control"]), tuple(StyleTerm(**t) for t in stored["terms"]))
        except (ValueError, KeyError, TypeError) as error:
            raise InputError("The frozen style coefficients cannot be read; freeze them again.") from error


def contrasts(styles: np.ndarray, formula: str) -> dict[str, np.ndarray]:
    """How far the model's answer exceeds the baseline's on each count, from -1 to 1."""
    padding = np.ones(4)
    if formula == "v2.0":
        tokens = styles[..., :1]
        styles = np.concatenate([tokens, styles[..., 1:] / (tokens + 1)], axis=-1)
        padding[0] = 0
    ours, theirs = styles[:, 0], styles[:, 1]
    total = ours + theirs + padding
    values = (ours - theirs) / np.where(total == 0, 1, total)
    return dict(zip(Style._fields, values.T, strict=True))
