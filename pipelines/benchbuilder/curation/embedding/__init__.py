"""Prompts to vectors: the Spark stage, the local encoders, and static vectors for huge logs."""
