"""Scores, intervals and quality metrics, on NumPy and SciPy alone."""
