# Millions of prompts on CPUs, for somewhat coarser topics.
embed:
  distill: 15000  # run the model on this many prompts, and fit static token vectors to it for the whole log
topics:
  min_size: 32
