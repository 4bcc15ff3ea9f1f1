import json
from statistics import median

import pytest
from published_verdicts import battle_games, csv_rows, json_rows, korean_games

from benchbuilder.stats.board import leaderboard
from benchbuilder.stats.intervals import Resampling
from benchbuilder.stats.quality import Rated, quality
from benchbuilder.stats.style import StyleControl


@pytest.fixture(scope="module")
def korean(data):
    return korean_games(data)


def errors(games, path, control=None):
    published = {row["model"]: float(row["score"]) for row in csv_rows(path)}
    rows = leaderboard(games, control, Resampling(rounds=100)).rows
    return [abs(row.score - published[row.model]) for row in rows if not row.is_baseline]


def test_official_battles_give_the_published_scores_and_both_kinds_of_interval(data):
    games = battle_games(data / "verdicts/official_battles.jsonl.gz")
    board = leaderboard(games)
    assert [round(row.score, 2) for row in board.rows] == [50, 37.90, 23.34]
    ours, theirs = board.rows[1], leaderboard(games, resampling=Resampling("upstream")).rows[1]
    assert (ours.lower, ours.upper, theirs.lower, theirs.upper) == pytest.approx(
        (34, 41.9, 35.5, 40.4), abs=0.3
    )


def test_the_board_judged_by_gpt4o_is_reproduced(data):
    found = errors(
        battle_games(data / "verdicts/gpt4o_battles.jsonl.gz"), data / "verdicts/gpt4o_published.csv"
    )
    assert len(found) == 16 and max(found) <= 0.01


def test_the_plain_korean_board_is_reproduced(data, korean):
    found = errors(korean, data / "verdicts/ko_published_no_control.csv")
    assert len(found) == 75 and max(found) <= 0.1


@pytest.mark.parametrize("name", ["length", "markdown", "style"])
def test_the_controlled_korean_boards_are_reproduced(data, korean, name):
    control = StyleControl(("length", "markdown") if name == "style" else (name,), "v0.1")
    found = errors(korean, data / f"verdicts/ko_published_{name}_control.csv", control)
    assert len(found) == 71 and median(found) <= 0.6


@pytest.mark.parametrize(
    ("reference", "percentages", "brier"),
    [("english", (87.4, 91.1, 93.8, 80.0), 0.081), ("english_hard", (87.4, 98.0, 97.7, 90.5), 0.042)],
)
def test_arena_hard_has_its_known_quality(data, reference, percentages, brier):
    folder = data / "rankings"
    aliases = {row["alias"].lower(): row["model"] for row in csv_rows(folder / "aliases.csv")}
    models = (folder / "paper_models.txt").read_text().split()

    def ranking(name):
        rows = [list(row.values())[:4] for row in csv_rows(folder / name)]
        rated = [Rated(aliases.get(m.lower(), m.lower()), *map(float, numbers)) for m, *numbers in rows]
        return [row for row in rated if row.model in models]

    found = quality(ranking("arena_hard_20240731.csv"), ranking(f"arena_{reference}_20250128.csv"))
    metrics = (found.separability, found.agreement, found.spearman, found.kendall)
    assert len(found.models) == 20
    assert [metric.value for metric in metrics] == pytest.approx(percentages, abs=0.1)
    assert found.brier.value == pytest.approx(brier, abs=0.001)
    assert all(metric.lower < metric.value <= metric.upper for metric in (*metrics, found.brier))


@pytest.mark.parametrize(
    ("name", "names", "expected"),
    [
        ("arena_hard", "arena_to_arena_hard", 84.2),
        ("mt_bench", "arena_to_mt_bench", 36.3),
        ("alpaca_lc", "alpaca_to_arena", 87.9),
    ],
)
def test_three_benchmarks_have_their_known_separability(data, name, names, expected):
    mapping = json.loads((data / f"rankings/names_{names}.json").read_text())
    models = {model.lower() for model in (mapping if name == "alpaca_lc" else mapping.values())}
    rows = [
        r for r in json_rows(data / f"rankings/bootstrap_{name}.jsonl.gz") if r["model"].lower() in models
    ]
    found = quality(Rated(r["model"], r["score"], r["lower"], r["upper"]) for r in rows)
    assert len(found.models) == 20
    assert found.separability.value == pytest.approx(expected, abs=0.1)
