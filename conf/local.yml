# Curation on a laptop, with no key and no GPU. These are the defaults: copy the file and change what you need.
clean:
  languages: [en]
  max_turns: 1
  min_chars: 33
embed:
  model: sentence-transformers/all-MiniLM-L6-v2
topics:
  min_size: 8  # the fewest prompts that make a topic
annotate:
  model: builtin  # an estimate of hardness, for English; openai.yml and vllm.yml use an LLM
select:
  topics: 250
  per_topic: 2
  min_score: 6  # of seven qualities
  min_topic_mean: 5
seed: 0
