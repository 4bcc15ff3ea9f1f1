# Your own servers: vLLM, or any other that is OpenAI-compatible (Ollama is at http://localhost:11434/v1).
# On a cluster the workers make the calls, so give a host name that they can reach.
models:
  large:
    model: Qwen/Qwen2.5-72B-Instruct  # as given to `vllm serve`
    base_url: http://localhost:8000/v1
    # api_key_env: VLLM_API_KEY  # if it was started with --api-key
    concurrency: 64  # over the whole job
    params: {temperature: 0, max_tokens: 4096}
  small:
    model: Qwen/Qwen2.5-7B-Instruct
    base_url: http://localhost:8001/v1
    concurrency: 64
    params: {temperature: 0, max_tokens: 4096}
annotate:
  model: large
judge:
  models: [large]
  baseline: small
