"""From labelled prompts to questions: the thresholds, the screens and the draw."""
