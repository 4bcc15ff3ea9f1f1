"""Real logs, against first prompts picked out by code that shares nothing with the reader."""

import json

import pandas as pd
import pytest
from log_files import read_file


def records(path):
    text = path.read_bytes().decode()
    return (
        json.loads(text)
        if path.suffix == ".json"
        else [json.loads(line) for line in text.split("\n") if line]
    )


def openers(field, role="role", content="content"):
    def first_prompts(path):
        for record in records(path):
            spoken = [turn for turn in record[field] if turn[role] != "system" and turn[content]]
            if spoken and spoken[0][role] in ("user", "human"):
                text = spoken[0][content]
                yield text if isinstance(text, str) else text[0]["text"]

    return first_prompts


def chatgpt(path):
    for record in records(path):
        node, asked = record["mapping"][record["current_node"]], []
        while node["parent"]:
            if node["message"]["author"]["role"] == "user":
                asked += node["message"]["content"].get("parts", [])
            node = record["mapping"][node["parent"]]
        yield asked[-1]


EXPECTED = {
    "arena_battles_2024.jsonl": openers("conversation_a"),
    "arena_battles_2025.jsonl": lambda path: [
        record["full_conversation"][0]["user"]["content"][0]["text"] for record in records(path)
    ],
    "arena_votes.csv": lambda path: pd.read_csv(path)["question"].str.replace("\r\n", "\n"),
    "chatgpt_export.json": chatgpt,
    "oasst_messages.jsonl": lambda path: [r["text"] for r in records(path) if r["parent_id"] is None],
    "openai_messages.jsonl": openers("messages"),
    "sharegpt.jsonl": openers("conversations", "from", "value"),
    "sharegpt_array.json": openers("conversations", "from", "value"),
    "wildchat_messages.jsonl": openers("messages"),
}


def test_every_real_log_has_an_independent_count(data):
    assert {path.name for path in (data / "logs").iterdir()} == set(EXPECTED)


@pytest.mark.parametrize("name", EXPECTED)
def test_a_real_log_is_read_with_no_settings(data, name):
    kept = [row.messages for row in read_file(data / "logs" / name) if row.messages]
    if name.startswith("oasst"):
        kept = [messages for messages in kept if len(messages) == 1]
    first = [next(m["content"] for m in messages if m["role"] == "user") for messages in kept]
    assert first == list(EXPECTED[name](data / "logs" / name))


def test_both_layouts_of_arena_hard_give_the_same_questions(data):
    new, old = (
        read_file(data / "arena_hard" / name / "question.jsonl") for name in ("v0.1", "v0.1_old_layout")
    )
    assert len(new) == 500
    assert {row.source_id: row.messages for row in new} == {row.source_id: row.messages for row in old}
