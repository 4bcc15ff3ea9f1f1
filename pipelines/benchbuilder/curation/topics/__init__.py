"""Vectors to topics: clustering on the driver, assignment on the workers, keywords and lineage."""
