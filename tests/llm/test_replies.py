import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchbuilder.llm.replies import read_completion, read_error, read_usage

KEYS = st.sampled_from(
    ["content", "text", "type", "refusal", "reasoning", "summary", "prompt_tokens", "code"]
)
JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


def read(message, prompt="hello", **usage):
    return read_completion({"choices": [{"message": message}], "usage": usage}, [{"content": prompt}])


@pytest.mark.parametrize(
    "message",
    [
        {"content": "<think>\nhmm\n</think>\n\nyes"},
        {"content": "hmm\n</think>\n\nyes"},
        {"content": "yes", "reasoning_content": "hmm"},
        {"content": "yes", "reasoning": "hmm"},
        {"content": [{"type": "thinking", "thinking": "hmm"}, {"type": "text", "text": "y"}, "es"]},
    ],
)
def test_reasoning_is_kept_apart_from_the_reply(message):
    outcome = read(message)
    assert (outcome.status, outcome.reply, outcome.reasoning) == ("ok", "yes", "hmm")


def test_an_answer_about_think_tags_stays_whole():
    text = "Wrap it like so:\n<think>\nhmm\n</think>\nand go on."
    assert read({"content": text}).reply == text


def test_half_a_surrogate_pair_can_be_stored():
    assert read({"content": "smile \ud83d"}).reply.encode() == b"smile ?"


def test_reasoning_that_only_the_total_counts_is_output():
    assert read_usage({"usage": {"prompt_tokens": 5, "completion_tokens": 2, "total_tokens": 50}}) == (5, 45)


@pytest.mark.parametrize(
    ("prompt", "tokens_read", "status"),
    [
        ("word " * 8000, 4096, "prompt_cut"),
        ("数据" * 4000, 2000, "prompt_cut"),
        ("word " * 8000, 8000, "ok"),
        ("=" * 30_000 + " " * 30_000, 800, "ok"),
        ("word " * 500, 1, "ok"),
    ],
    ids=["words", "chinese", "whole", "long runs", "placeholder"],
)
def test_a_prompt_is_cut_only_if_no_tokenizer_could_count_so_few(prompt, tokens_read, status):
    assert read({"content": "yes"}, prompt, prompt_tokens=tokens_read).status == status


def test_a_databricks_error_keeps_its_message():
    outcome = read_error(429, '{"error_code": "REQUEST_LIMIT_EXCEEDED", "message": "Too fast."}')
    assert (outcome.status, outcome.error) == ("failed", "HTTP 429: Too fast.")


@settings(derandomize=True, max_examples=100, deadline=None)
@given(JSON, JSON)
def test_any_json_gets_a_status_and_ok_always_has_text(message, usage):
    for body in (message, {"error": message}, {"choices": [{"message": message}], "usage": usage}):
        outcome = read_completion(body, [{"content": "hello"}])
        assert outcome.status != "ok" or outcome.reply.strip()
