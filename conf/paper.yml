# The settings of Arena-Hard v0.1 (Li et al., arXiv 2406.11939). Labelling 200,000 prompts cost its authors $500.
# The instructions to the annotator and the judge are benchbuilder's own; `judge.prompt` takes another file.
# Score with `leaderboard --intervals upstream` to get the paper's kind of interval.
# OpenAI retires old models, so you may have to name their successors. Prices are dollars per million tokens.
models:
  text-embedding-3-small:
    model: text-embedding-3-small
    price: {input: 0.02}
  gpt-4-turbo:
    model: gpt-4-1106-preview
    params: {temperature: 0, max_tokens: 4096}
    price: {input: 10, output: 30}
  gpt-4-0314:
    model: gpt-4-0314
    params: {temperature: 0, max_tokens: 4096}
    price: {input: 30, output: 60}
clean: {languages: [en], max_turns: 1, min_chars: 33}
embed:
  model: text-embedding-3-small
topics:
  min_size: 8
  fit_rows: 200000  # cluster every prompt of a log of the paper's size
annotate:
  model: gpt-4-turbo
  strategy: all  # one call for each prompt
select: {topics: 250, per_topic: 2, min_score: 6, min_topic_mean: 5}
judge:
  models: [gpt-4-turbo]
  baseline: gpt-4-0314
style:
  formula: v0.1
