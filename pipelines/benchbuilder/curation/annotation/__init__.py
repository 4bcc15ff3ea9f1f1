"""Which qualities each prompt has: by the built-in scorer, or by an LLM for all prompts or a sample."""
