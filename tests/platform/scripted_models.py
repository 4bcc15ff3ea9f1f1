"""One loopback script that plays the annotator, the judge and the models under test."""

import json
import re

from loopback import last_user_text

GOOD, POOR = "A thorough answer.", "No idea."


def reply(request):
    """Models with `8b` in their name answer poorly, and the judge notices."""
    instructions, text = request["messages"][0]["content"], last_user_text(request)
    if answers := re.findall(f"{GOOD}|{POOR}", text):
        first, second = answers[0], answers[-1]
        return "[[A=B]]" if first == second else "[[A>B]]" if first == GOOD else "[[B>A]]"
    if "Qualities: [" in instructions:
        return "Qualities: [1, 2, 3, 4, 6, 7]" if len(text) > 200 else "Qualities: [1]"
    if "Offensive: no" in instructions:
        return "Offensive: no"
    if "Name: the name" in instructions:
        return f"Name: {json.loads(text)['keywords'][0]}"
    return POOR if "8b" in request["model"] else GOOD


def write_config(folder, url):
    """`large` annotates and judges; `tuned` ties with the baseline, and `small` loses to it."""
    served = {"large": "large-400b", "base": "base-70b", "tuned": "tuned-70b", "small": "small-8b"}
    settings = {
        "models": {alias: {"model": name, "base_url": url} for alias, name in served.items()},
        "annotate": {"model": "large"},
        "select": {"topics": 4},
        "judge": {"models": ["large"], "baseline": "base"},
    }
    path = folder / "config.yml"
    path.write_text(json.dumps(settings))
    return path
