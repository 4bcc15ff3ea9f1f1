"""Small Arena-Hard folders, and a tokenizer that needs no download."""

import gzip
import json

from tokenizers import Tokenizer, models, pre_tokenizers


def write_rows(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    text = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows).encode()
    path.write_bytes(gzip.compress(text) if path.suffix == ".gz" else text)
    return path


def rows_of(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def question_row(uid, category="hard_prompt"):
    return {"uid": uid, "category": category, "cluster": f"Topic {uid}", "prompt": f"Solve\u2028{uid}."}


def answer_row(uid, model, text="# Yes\n- **so**", tokens=7):
    metadata = {
        "token_len": tokens,
        "header_count": {"h1": 1, "h2": 0, "h3": 0, "h4": 0, "h5": 0, "h6": 0},
        "list_count": {"ordered": 0, "unordered": 1},
        "bold_count": {"**": 1, "__": 0},
    }
    messages = [
        {"role": "user", "content": question_row(uid)["prompt"]},
        {"role": "assistant", "content": {"answer": text, "thought": "Hmm."}},
    ]
    named = {"uid": uid, "ans_id": f"id-{uid}", "model": model}
    return {**named, "messages": messages, "tstamp": 1.5, "metadata": metadata}


def judgment_row(uid, model, scores=("B>A", "A>>B"), judge="judge", baseline="base"):
    prompt = [{"role": "user", "content": "Compare."}]
    games = [s and {"score": s, "judgment": {"answer": f"[[{s}]]"}, "prompt": prompt} for s in scores]
    named = {"judge": judge, "model": model, "baseline": baseline}
    return {"uid": uid, "category": "hard_prompt", **named, "games": games}


def write_folder(folder, model="model", uids=("q1", "q2")):
    write_rows(folder / "question.jsonl", map(question_row, uids))
    write_rows(folder / "model_answer/base.jsonl", [answer_row(uid, "base") for uid in uids])
    write_rows(folder / f"model_answer/{model}.jsonl", [answer_row(uid, model) for uid in uids])
    write_rows(folder / f"model_judgment/judge/{model}.jsonl", [judgment_row(uid, model) for uid in uids])
    return folder


def word_tokenizer(folder):
    """The folder of a tokenizer that counts words."""
    tokenizer = Tokenizer(models.WordLevel({"?": 0}, unk_token="?"))
    tokenizer.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    tokenizer.enable_truncation(2)
    folder.mkdir(parents=True, exist_ok=True)
    tokenizer.save(str(folder / "tokenizer.json"))
    return str(folder)
