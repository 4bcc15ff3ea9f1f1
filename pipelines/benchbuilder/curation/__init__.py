"""From chat logs to a benchmark: clean, dedup, embed, topics, annotate, select."""
