# Annotating and judging with OpenAI. The key is read from OPENAI_API_KEY.
# Prices are dollars per million tokens: check them, as --dry-run and --budget go by them.
models:
  gpt-4.1:
    model: gpt-4.1
    concurrency: 32
    params: {temperature: 0, max_completion_tokens: 4096}  # --budget needs an output limit
    price: {input: 2.00, output: 8.00}
  gpt-4.1-mini:
    model: gpt-4.1-mini
    concurrency: 32
    params: {temperature: 0, max_completion_tokens: 4096}
    price: {input: 0.40, output: 1.60}
  gpt-4.1-nano:
    model: gpt-4.1-nano
    concurrency: 32
    params: {temperature: 0, max_completion_tokens: 4096}
    price: {input: 0.10, output: 0.40}
annotate:
  model: gpt-4.1-mini
judge:
  models: [gpt-4.1]
  baseline: gpt-4.1-mini
