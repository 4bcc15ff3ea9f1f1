# Databricks model serving, signed in as the job or notebook, so there is no key.
# In the jobs, the bundle's *_endpoint variables replace `model` for the first three aliases.
# To use --budget, give each model a `price: {input: ..., output: ...}` in dollars per million tokens.
models:
  annotator:
    api: databricks
    model: databricks-meta-llama-3-3-70b-instruct
    concurrency: 16
    params: {temperature: 0, max_tokens: 512}
  judge:
    api: databricks
    model: databricks-gpt-oss-120b
    params: {max_tokens: 8192}  # its reasoning counts too
  baseline:
    api: databricks
    model: databricks-meta-llama-3-3-70b-instruct
    params: {temperature: 0, max_tokens: 4096}
  # Add one like this for each model to be scored. The alias is its name on the leaderboard.
  llama-8b:
    api: databricks
    model: databricks-meta-llama-3-1-8b-instruct
    params: {temperature: 0, max_tokens: 4096}
annotate:
  model: annotator  # or `builtin`, which makes no calls
judge:
  models: [judge]
  baseline: baseline
