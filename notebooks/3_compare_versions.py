# Databricks notebook source
# MAGIC %md
# MAGIC # Compare two versions
# MAGIC Did curation help? This draws a random sample of the same cleaned log as a control, scores the same
# MAGIC models on it, and sets it beside the curated version. `compare` takes any other two versions as well.

# COMMAND ----------

# MAGIC %pip install --quiet ..
# MAGIC %restart_python

# COMMAND ----------

from host import DEFAULT_CONFIG, DEFAULT_MODELS, DEFAULT_WORKSPACE, ROOT, setting, show

import benchbuilder

logs = setting("logs", str(ROOT / "examples" / "chats.jsonl"))
version = setting("version", "v1")
models = setting("models", DEFAULT_MODELS).replace(",", " ").split()
budget = setting("budget")
common = {"workspace": setting("workspace", DEFAULT_WORKSPACE), "config": setting("config", DEFAULT_CONFIG)}

# COMMAND ----------

# MAGIC %md
# MAGIC ## The control
# MAGIC It gets as many questions as the curated version has, and reuses the stored vectors and topics.
# MAGIC Its labels, answers and verdicts are paid for; `budget` caps each of the two steps, in dollars.

# COMMAND ----------

sizes = {row["version"]: row["questions"] for row in benchbuilder.versions(**common)["versions"]}
control, cap = f"{version}-random", float(budget) if budget else None
at_random = {"select.strategy": "random", "select.topics": sizes[version], "select.per_topic": 1}
benchbuilder.curate(logs, version=control, overrides=at_random, budget=cap, **common)
board = benchbuilder.evaluate(models, version=control, budget=cap, **common)

# COMMAND ----------

# MAGIC %md
# MAGIC ## What differs
# MAGIC Separability is the share of pairs of models, in percent, whose intervals do not overlap.

# COMMAND ----------

comparison = benchbuilder.compare(control, version, **common)
show([{name: str(value) for name, value in change.items()} for change in comparison["settings"]])
show(
    [
        {
            "version": side["version"],
            "questions": side["questions"],
            "mean hardness": side["hardness"]["question_mean"],
            "separability": (side["quality"] or {}).get("separability"),
        }
        for side in (comparison["first"], comparison["second"])
    ]
)

# COMMAND ----------

# MAGIC %md
# MAGIC ## How each model's score moved
# MAGIC MLflow has one run for each version, too: tick both and choose Compare.

# COMMAND ----------

columns = ("model", "first", "second", "exceeds_noise")
show([{name: shift[name] for name in columns} for shift in comparison["shifts"]])
print(*comparison["warnings"], sep="\n")
