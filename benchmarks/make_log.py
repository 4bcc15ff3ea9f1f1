"""A seeded log of any size, made from the real corpus.

    python benchmarks/make_log.py ROWS FILE.parquet

A made prompt splices the first half of one real prompt to the second half of one of its source and category, and has
a tenth of its words swapped for words of a third. So it keeps the corpus's subjects and lengths, but is seldom a near
copy of anything. One row in ten repeats an earlier one, as in a raw log.
"""

import random
import sys

import pandas as pd

from benchbuilder.config import CleanConfig
from harness import data


def make_log(rows, path, seed=0):
    corpus = pd.read_parquet(data() / "corpus").fillna({"known_topic": ""}).sort_values("id")
    corpus["words"] = [messages[-1]["content"].split(" ") for messages in corpus.messages]
    corpus = corpus[[len(messages[-1]["content"]) >= CleanConfig().min_chars for messages in corpus.messages]]
    kin = {key: group.words.tolist() for key, group in corpus.groupby(["source", "known_topic"])}
    keys, draw, prompts = list(zip(corpus.source, corpus.known_topic, strict=True)), random.Random(seed), []
    while len(prompts) < rows:
        if prompts and draw.random() < 0.1:
            prompts.append(draw.choice(prompts))
            continue
        first, second, third = draw.choices(kin[draw.choice(keys)], k=3)
        words = first[: (len(first) + 1) // 2] + second[len(second) // 2 :]
        for place in draw.sample(range(len(words)), (len(words) + 9) // 10):
            words[place] = draw.choice(third)
        prompts.append(" ".join(words))
    ids = [f"made-{seed}-{n}" for n in range(rows)]
    pd.DataFrame({"id": ids, "prompt": prompts}).to_parquet(path, row_group_size=25_000)
    return path


if __name__ == "__main__":
    make_log(int(sys.argv[1]), sys.argv[2])
