"""From a benchmark to a leaderboard: answer, judge, rank; Arena-Hard files in and out."""
