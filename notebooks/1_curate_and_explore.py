# Databricks notebook source
# MAGIC %md
# MAGIC # Curate a benchmark, and look inside it
# MAGIC With the defaults this reads the example log and needs no key. `logs` takes your own files or table.
# MAGIC On Databricks use a dedicated cluster with the ML runtime; elsewhere run this file with Python.

# COMMAND ----------

# MAGIC %pip install --quiet ..
# MAGIC %restart_python

# COMMAND ----------

from host import DEFAULT_WORKSPACE, ROOT, setting, show, table
from pyspark.sql import functions as F

import benchbuilder

logs = setting("logs", str(ROOT / "examples" / "chats.jsonl"))
workspace = setting("workspace", DEFAULT_WORKSPACE)
config = setting("config", str(ROOT / "conf" / "local.yml"))
version = setting("version", "v1")

# COMMAND ----------

# MAGIC %md
# MAGIC ## Curate
# MAGIC Every input row is either a prompt or dropped for one reason. A second run recomputes nothing.

# COMMAND ----------

result = benchbuilder.curate(logs, version=version, workspace=workspace, config=config)
funnel = {
    "input rows": result["input_rows"],
    **{f"dropped: {reason}": -count for reason, count in result["dropped"].items()},
    **{name: result[name] for name in ("prompts", "topics", "questions")},
}
show([{"step": step, "count": count} for step, count in funnel.items()])

# COMMAND ----------

# MAGIC %md
# MAGIC ## The hardest topics
# MAGIC A version's `stage_keys` say which rows of the stage tables are its own.

# COMMAND ----------

(record,) = table(workspace, "versions").where(F.col("version") == version).collect()
topics = table(workspace, "topic_scores").where(F.col("stage_key") == record.stage_keys["select"])
show(topics.orderBy(F.desc("mean_score")).select("name", "size", "mean_score", "questions").limit(20))

# COMMAND ----------

# MAGIC %md
# MAGIC ## The most repeated prompts
# MAGIC Templates and bots show up here. Each counts once in its topic.

# COMMAND ----------

prompts = table(workspace, "prompts").where(F.col("stage_key") == record.stage_keys["dedup"])
show(prompts.orderBy(F.desc("copies")).select("copies", "text").limit(5))

# COMMAND ----------

# MAGIC %md
# MAGIC ## The questions

# COMMAND ----------

questions = table(workspace, "questions").where(F.col("version") == version).orderBy("position")
show(questions.select("topic", "score", F.element_at("messages", -1)["content"].alias("prompt")))
